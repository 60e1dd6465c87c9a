//! A temporary folder to run the binary in.

use std::ffi::OsString;
use std::fs;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub struct Sandbox {
    dir: TempDir,
    variables: Vec<(&'static str, OsString)>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub const HF_HOME: &str = ".huggingface";

    /// A fresh workspace.
    pub fn new() -> Self {
        let sandbox = Self::empty();
        sandbox.ok("init");
        sandbox
    }

    pub fn empty() -> Self {
        let dir = TempDir::new().unwrap();
        let variables = vec![("HF_HOME", dir.path().join(Self::HF_HOME).into())];
        Self { dir, variables }
    }

    /// Sets an environment variable for its commands.
    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push((name, value.into()));
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, relative: &str, text: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// The binary with `args`, which are split on spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_blocks"));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("HF_")) {
            command.env_remove(name);
        }
        command
            .args(args.split_whitespace())
            .current_dir(self.dir.path())
            .env_remove("BLOCKS_REGISTRY")
            .env_remove("CLICOLOR_FORCE")
            .envs(self.variables.clone());
        command
    }

    pub fn run(&self, args: &str) -> Output {
        self.run_with_input(args, "")
    }

    pub fn run_with_input(&self, args: &str, stdin: impl AsRef<[u8]>) -> Output {
        // Unlike a pipe, a file cannot fill up while the output waits to be read.
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(stdin.as_ref()).unwrap();
        input.rewind().unwrap();
        Output::of(self.command(args).stdin(input))
    }

    #[track_caller]
    pub fn ok(&self, args: &str) -> Output {
        let output = self.run(args);
        assert_eq!(output.code, 0, "`blocks {args}` failed:\n{}", output.stderr);
        output
    }

    /// Expects an error or a usage error, not a panic, and returns standard error.
    #[track_caller]
    pub fn fail(&self, args: &str) -> String {
        let Output { code, stderr, .. } = self.run(args);
        assert!(
            matches!(code, 1 | 2),
            "`blocks {args}` exited with {code}:\n{stderr}"
        );
        stderr
    }

    /// Runs with `--json`, which `args` need not hold.
    #[track_caller]
    pub fn json(&self, args: &str) -> serde_json::Value {
        let output = self.ok(&format!("{} --json", args.replace("--json", "")));
        serde_json::from_str(&output.stdout).unwrap()
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output
                .status
                .code()
                .expect("the binary was killed by a signal"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
