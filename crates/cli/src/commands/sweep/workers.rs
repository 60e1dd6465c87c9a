//! Running a sweep's commands, each as a process of its own, so that no failure ends the others.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};

use crate::workspace::Workspace;
use crate::{interrupt, ui};

pub struct Job {
    pub label: String,
    pub arguments: Vec<String>,
}

pub struct Workers {
    program: PathBuf,
    registry: PathBuf,
    count: usize,
    /// Whether all that a run says is passed on.
    is_verbose: bool,
    /// Each is passed on once.
    warnings: Mutex<HashSet<String>>,
    /// The processes at work.
    running: Mutex<HashSet<u32>>,
}

impl Workers {
    pub fn new(workspace: &Workspace, count: usize) -> Result<Self> {
        Ok(Self {
            program: own_program()?,
            registry: workspace.registry().root().to_owned(),
            count,
            is_verbose: false,
            warnings: Mutex::default(),
            running: Mutex::default(),
        })
    }

    /// For runs that have a log to themselves.
    pub fn verbose(mut self) -> Self {
        self.is_verbose = true;
        self
    }

    /// Starts the jobs in order, and returns the number of each that failed, with the reason.
    /// After Ctrl-C or SIGTERM, it waits for those at work to save, and fails.
    pub fn run(&self, verb: &str, jobs: &[Job]) -> Result<Vec<(usize, anyhow::Error)>> {
        let queue = Mutex::new(jobs.iter().enumerate());
        let next = || {
            queue
                .lock()
                .expect("taking a job cannot panic")
                .next()
                .filter(|_| interrupt::received().is_none())
        };
        let (started, ended) = (Instant::now(), AtomicUsize::new(0));
        let work = || {
            let attempt = |(number, job): (usize, &Job)| {
                let (label, began) = (
                    format!("[{}/{}] {}", number + 1, jobs.len(), job.label),
                    Instant::now(),
                );
                ui::status(verb, &label);
                let result = self.run_one(job);
                match &result {
                    Ok(()) => {
                        let done = ended.fetch_add(1, Ordering::Relaxed) + 1;
                        let left = started
                            .elapsed()
                            .mul_f64((jobs.len() - done) as f64 / done as f64);
                        let [taken, left] = [began.elapsed(), left].map(ui::duration);
                        ui::status(
                            "Finished",
                            format_args!("{label}, in {taken}; about {left} left in all"),
                        );
                    }
                    Err(_) if interrupt::received().is_some() => ui::status("Stopped", &label),
                    Err(error) => ui::warn(format_args!("{label} failed: {error:#}")),
                }
                Some((number, result.err()?))
            };
            std::iter::from_fn(next)
                .filter_map(attempt)
                .collect::<Vec<_>>()
        };
        let failures = interrupt::deferred(|| {
            thread::scope(|scope| {
                let workers = Vec::from_iter((0..self.count).map(|_| scope.spawn(work)));
                while !workers.iter().all(|worker| worker.is_finished()) {
                    thread::sleep(Duration::from_millis(20));
                    if interrupt::received().is_some() {
                        self.running().drain().for_each(ask_to_stop);
                    }
                }
                let failures = workers
                    .into_iter()
                    .map(|it| it.join().expect("a worker does not panic"));
                failures.flatten().collect()
            })
        });
        ensure!(
            interrupt::received().is_none(),
            "the sweep was stopped\nhint: run the same command again to go on"
        );
        Ok(failures)
    }

    fn running(&self) -> MutexGuard<'_, HashSet<u32>> {
        self.running.lock().expect("nothing panics with the lock")
    }

    fn run_one(&self, job: &Job) -> Result<()> {
        let mut child = Command::new(&self.program)
            .args(&job.arguments)
            .env("BLOCKS_REGISTRY", &self.registry)
            .env(interrupt::STOP_WITH_PARENT, "1")
            .env_remove("CLICOLOR_FORCE")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", self.program.display()))?;
        self.running().insert(child.id());
        let messages = BufReader::new(child.stderr.take().expect("it is piped"));
        let (mut error, mut last_shown) = (Vec::new(), Instant::now());
        for line in messages.lines().map_while(Result::ok) {
            if self.is_verbose {
                let _ = writeln!(io::stderr(), "{line}");
            } else if let Some(warning) = line.strip_prefix("warning: ") {
                if self
                    .warnings
                    .lock()
                    .is_ok_and(|mut all| all.insert(warning.to_owned()))
                {
                    ui::warn(format_args!("{}: {warning}", job.label));
                }
            } else if !error.is_empty() || line.starts_with("error: ") {
                error.push(line.trim_start_matches("error: ").to_owned());
            } else if let Some((_, progress)) = line.split_once(": step ")
                && last_shown.elapsed() > ui::QUIET
            {
                ui::status("", format_args!("{}: step {progress}", job.label));
                last_shown = Instant::now();
            }
        }
        self.running().remove(&child.id());
        match child.wait()? {
            status if status.success() => Ok(()),
            status if error.is_empty() => bail!("it ended with {status}"),
            _ => bail!("{}", error.join("\n")),
        }
    }
}

pub fn own_program() -> Result<PathBuf> {
    env::current_exe().context("cannot find this program's own file")
}

/// A terminal signals all of a command's processes, but `kill` signals only this one.
#[cfg(unix)]
fn ask_to_stop(process: u32) {
    use rustix::process::{Pid, Signal, kill_process};
    if let Some(process) = Pid::from_raw(process as i32) {
        // It may just have ended.
        let _ = kill_process(process, Signal::TERM);
    }
}

#[cfg(not(unix))]
fn ask_to_stop(_process: u32) {}
