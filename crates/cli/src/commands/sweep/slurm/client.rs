//! Slurm's own commands.

use std::env;
use std::io::ErrorKind;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

/// Options that the sweep sets, or that would leave it without a job that it can find again.
const RESERVED: [&str; 12] = [
    "--array",
    "-a",
    "--dependency",
    "-d",
    "--chdir",
    "-D",
    "--clusters",
    "-M",
    "--wait",
    "-W",
    "--wrap",
    "--test-only",
];
/// Slurm's default for `MaxArraySize`.
const USUAL_ARRAY_LIMIT: usize = 1001;

pub fn check_options(options: &[String]) -> Result<()> {
    for option in options {
        let name = option.split('=').next().unwrap_or_default();
        // A long option may be cut short, and a short one has its value attached.
        let is_meant = |reserved: &&str| match reserved.starts_with("--") {
            true => name.len() > "--".len() && reserved.starts_with(name),
            false => name.starts_with(reserved),
        };
        if let Some(reserved) = RESERVED.into_iter().find(is_meant) {
            bail!(
                "a sweep cannot pass `{reserved}` to sbatch, since it arranges and follows its jobs itself\n\
                 hint: `--jobs N` limits the tasks that run at a time, and `--dry-run` shows the jobs"
            );
        }
    }
    Ok(())
}

/// What it printed. `hint` is for a refusal.
fn output(command: &mut Command, hint: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = match command.stdin(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "cannot find Slurm's `{program}` on PATH\nhint: run this on the cluster's login node, or leave out `--slurm` to train here"
        ),
        output => output.with_context(|| format!("cannot start `{program}`"))?,
    };
    let [said, complaint] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(
        output.status.success(),
        "`{program}` refused, with {}\n{complaint}\nhint: {hint}",
        output.status
    );
    complaint.lines().for_each(crate::ui::note);
    Ok(said.into_owned())
}

pub fn check_installed() -> Result<()> {
    let hint = "check this machine's Slurm with `sinfo`";
    output(Command::new("sbatch").arg("--version"), hint).map(drop)
}

/// The new job's id.
pub fn sbatch(arguments: &[String]) -> Result<String> {
    let hint =
        "sbatch's options go after `--`; the same command submits the rest, and nothing twice";
    let said = output(Command::new("sbatch").args(arguments), hint)?;
    // `ID` or `ID;CLUSTER`, among whatever a site's wrapper prints.
    let mut ids = said
        .lines()
        .filter_map(|line| line.split(';').next()?.trim().parse::<u64>().ok());
    let id = (ids.next_back())
        .with_context(|| format!("`sbatch` gave no job id\n{said}\nhint: {hint}"))?;
    Ok(id.to_string())
}

/// A line for each of this user's tasks that has not ended: its script, its id and its state.
pub fn squeue() -> Result<String> {
    let mut command = Command::new("squeue");
    command.args([
        "--me",
        "--all",
        "--array",
        "--noheader",
        "--format=%o %i %T",
    ]);
    // A user's own filters would hide tasks.
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_"))
    {
        command.env_remove(name);
    }
    output(
        &mut command,
        "nothing was submitted, since it is not known what is queued; try again",
    )
}

/// The most tasks that an array may have.
pub fn array_limit() -> usize {
    let settings =
        output(Command::new("scontrol").args(["show", "config"]), "").unwrap_or_default();
    let limit = (settings.lines()).find_map(|line| {
        line.strip_prefix("MaxArraySize")?
            .rsplit(' ')
            .next()?
            .parse()
            .ok()
    });
    limit.unwrap_or(USUAL_ARRAY_LIMIT).max(1)
}
