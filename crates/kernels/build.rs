//! With the `cuda` feature, compiles `cuda/kernels.cu` into the fat binary that the crate embeds.

use std::env;
use std::path::PathBuf;
use std::process::{self, Command};

/// One of each generation. Its code also runs on that generation's later GPUs.
const GENERATIONS: [u32; 7] = [60, 70, 75, 80, 90, 100, 120];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CUDA").is_some()
        && let Err(message) = compile_kernels()
    {
        eprintln!("error: {message}");
        process::exit(1);
    }
}

fn compile_kernels() -> Result<(), String> {
    println!("cargo::rerun-if-changed=cuda");
    let version = nvcc(&["--version"])?;
    let release = version.split_once("release ");
    let release = release.and_then(|(_, rest)| rest.split(',').next());
    let release = release.ok_or("`nvcc --version` names no release")?;
    println!("cargo::rustc-env=NVCC_RELEASE={release}");

    let capabilities = capabilities()?;
    let newest = capabilities.iter().max();
    let newest = newest.ok_or("this nvcc supports none of the GPUs that blocks does")?;
    let folder = env::var("OUT_DIR").map_err(|error| error.to_string())?;
    let mut arguments = vec![
        format!("--output-file={folder}/kernels.fatbin"),
        // The driver compiles this PTX for GPUs newer than any listed.
        format!("-gencode=arch=compute_{newest},code=compute_{newest}"),
        format!("--threads={}", env::var("NUM_JOBS").unwrap_or("1".into())),
    ];
    let native = |capability| format!("-gencode=arch=compute_{capability},code=sm_{capability}");
    arguments.extend(capabilities.iter().map(native));
    arguments.extend(["--fatbin", "--std=c++17", "cuda/kernels.cu"].map(String::from));
    nvcc(&arguments).map(drop)
}

/// The compute capabilities to build for, such as 90 for 9.0.
fn capabilities() -> Result<Vec<u32>, String> {
    let Some(listed) = variable("CUDA_COMPUTE_CAP") else {
        let supported = nvcc(&["--list-gpu-code"])?;
        let is_supported = |capability: &u32| {
            let code = format!("sm_{capability}");
            supported.split_whitespace().any(|listed| listed == code)
        };
        return Ok(GENERATIONS.into_iter().filter(is_supported).collect());
    };
    let parse = |capability: &str| capability.trim().replace('.', "").parse();
    let parsed: Result<_, _> = listed.split(',').map(parse).collect();
    parsed.map_err(|_| format!("CUDA_COMPUTE_CAP is `{listed}`; write it as `90` or `80,90`"))
}

fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Runs the compiler, and returns what it prints.
fn nvcc(arguments: &[impl AsRef<std::ffi::OsStr>]) -> Result<String, String> {
    let in_toolkit = || {
        let program = format!("bin/nvcc{}", env::consts::EXE_SUFFIX);
        Some(PathBuf::from(variable("CUDA_HOME")?).join(program)).filter(|path| path.exists())
    };
    let program = variable("NVCC").map(PathBuf::from).or_else(in_toolkit);
    let program = program.unwrap_or("nvcc".into());
    let output = Command::new(&program).args(arguments).output();
    let output = output.map_err(|error| {
        let hint = "install the CUDA toolkit, and set NVCC or CUDA_HOME if nvcc is not on PATH";
        format!("cannot run {}: {error}\nhint: {hint}", program.display())
    })?;
    let [printed, complaints] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    match output.status.success() {
        true => Ok(printed.into_owned()),
        false => Err(format!(
            "{} failed:\n{printed}{complaints}",
            program.display()
        )),
    }
}
