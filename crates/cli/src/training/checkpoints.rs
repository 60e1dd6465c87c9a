//! `blocks/.checkpoints/`: a folder for each command that has not finished, with a checkpoint for
//! each of its stages, and an empty file for each block that it has saved.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use blocks_manifest::Manifest;
use blocks_train::Checkpoint;
use serde::{Deserialize, Serialize};

use super::destination::lock;
use super::identity::Identity;
use super::{Stage, Task};
use crate::options::TrainArgs;
use crate::ui;
use crate::workspace::Workspace;

const CHECKPOINT: &str = "safetensors";
/// After a block's digest.
const SAVED: &str = "saved";
/// After the name of a folder that is being removed.
const DISCARDED: &str = ".discarded";

/// What a checkpoint holds beside the run itself. A new field needs a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    identity: Identity,
    sample: bool,
    is_pretraining: bool,
    /// The arguments that it was started with.
    command: Vec<String>,
    device: String,
    /// It follows from the speed that was measured at the start.
    pub dropout: f32,
    /// The name of its folder in `blocks/.runs/`.
    pub logs: String,
    /// What the command had taken when this stage began.
    time_before: Duration,
}

/// How far a stage got earlier.
pub struct Resumed {
    pub note: Note,
    pub step: u64,
    pub planned_steps: u64,
    pub time: Duration,
}

/// A checkpoint, set against a command's stages.
struct Found {
    path: PathBuf,
    /// Of its stage, if the command has it.
    place: Option<usize>,
    /// `None` if it cannot be read.
    resumed: Option<Resumed>,
    /// Why it does not fit.
    changes: Vec<String>,
}

impl Found {
    fn at(place: Option<usize>, path: PathBuf, stages: &[&mut Stage]) -> Self {
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .replacen('.', " of ", 1);
        let (checkpoint, note) = match read(&path) {
            Ok(read) => read,
            Err(error) => {
                return Self {
                    path,
                    place,
                    resumed: None,
                    changes: vec![format!("{error:#}")],
                };
            }
        };
        let changes = match place {
            Some(at) => Identity::of(stages[at]).changes(&note.identity),
            // The language has a block now, from this stage or from elsewhere.
            None if note.is_pretraining && checkpoint.is_finished() => Vec::new(),
            None => vec![format!("the {name} is no longer one of the stages")],
        };
        let (step, planned_steps, time) = (
            checkpoint.step(),
            checkpoint.planned_steps(),
            checkpoint.time(),
        );
        Self {
            path,
            place,
            resumed: Some(Resumed {
                note,
                step,
                planned_steps,
                time,
            }),
            changes,
        }
    }
}

pub struct Checkpoints {
    dir: PathBuf,
    pub shown: String,
    is_sample: bool,
    force: bool,
    device: String,
    /// When the command would have started, had it never been stopped.
    pub started: Instant,
    /// `None` in a dry run, which changes nothing.
    lock: Option<File>,
}

fn files_in(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut paths =
        Vec::from_iter(paths.filter(|path| path.extension() == Some(OsStr::new(extension))));
    paths.sort();
    paths
}

fn saved_in(dir: &Path) -> Vec<String> {
    let files = files_in(dir, SAVED).into_iter();
    files
        .filter_map(|file| Some(file.file_stem()?.display().to_string()))
        .collect()
}

fn read(path: &Path) -> Result<(Checkpoint, Note)> {
    let checkpoint = Checkpoint::open(path)?;
    let note = Note::deserialize(checkpoint.note())
        .with_context(|| format!("{} is damaged", path.display()))?;
    Ok((checkpoint, note))
}

/// Without those that change nothing in a run.
fn command() -> Vec<String> {
    let arguments = std::env::args_os()
        .skip(1)
        .map(|it| it.display().to_string());
    arguments
        .filter(|it| !["--force", "--json", "--dry-run"].contains(&it.as_str()))
        .collect()
}

impl Checkpoints {
    fn root(workspace: &Workspace) -> PathBuf {
        workspace.block_dir(".checkpoints")
    }

    /// `name` is what the command makes.
    fn dir(workspace: &Workspace, [command, name]: [&str; 2]) -> PathBuf {
        Self::root(workspace).join(format!("{command}.{name}"))
    }

    pub fn open(
        workspace: &Workspace,
        [command, name]: [&str; 2],
        (args, device): (&TrainArgs, String),
        (is_sample, dry_run): (bool, bool),
        started: Instant,
    ) -> Result<Self> {
        let dir = Self::dir(workspace, [command, name]);
        Ok(Self {
            lock: (!dry_run)
                .then(|| {
                    lock(
                        workspace,
                        &format!(".{command}.{name}"),
                        &workspace.display(&workspace.block_dir(name)),
                    )
                })
                .transpose()?,
            shown: workspace.display(&dir),
            dir,
            is_sample,
            force: args.force,
            device,
            started,
        })
    }

    /// The digests of the blocks that a command saved before it was stopped.
    pub fn saved_by(workspace: &Workspace, command: [&str; 2]) -> Vec<String> {
        saved_in(&Self::dir(workspace, command))
    }

    pub fn saved(&self) -> Vec<String> {
        saved_in(&self.dir)
    }

    /// Call it before the block is in its folder, so that a resumed run may write it again.
    pub fn will_save(&self, block: &Manifest) -> Result<()> {
        let create =
            |()| File::create(self.dir.join(format!("{}.{SAVED}", block.digest()))).map(drop);
        fs::create_dir_all(&self.dir)
            .and_then(create)
            .with_context(|| format!("cannot write in {}", self.shown))
    }

    pub(super) fn path(&self, stage: &Stage) -> PathBuf {
        let kind = match stage.task {
            _ if stage.is_bridge => "bridge",
            Task::Pretraining => "pretraining",
            _ => "translator",
        };
        self.dir
            .join(format!("{kind}.{}.{CHECKPOINT}", stage.subject))
    }

    /// Lets each stage that has a checkpoint go on from it, up to the first that does not fit.
    pub(super) fn resume(&mut self, stages: &mut [&mut Stage]) -> Result<()> {
        let find = |path: PathBuf| {
            Found::at(
                stages.iter().position(|stage| self.path(stage) == path),
                path,
                stages,
            )
        };
        let mut found = Vec::from_iter(files_in(&self.dir, CHECKPOINT).into_iter().map(find));
        // Whatever followed from a stage that is gone shows that in its own identity.
        found.sort_by_key(|it| {
            it.place
                .unwrap_or(if it.changes.is_empty() { 0 } else { usize::MAX })
        });
        let fitting = found.iter().take_while(|it| it.changes.is_empty()).count();
        let unfit = found.split_off(fitting);
        if !unfit.is_empty() {
            self.allow_to_go(&unfit)?;
            // The last first, so that a kill leaves none without those that it follows from.
            for it in unfit.iter().rev().filter(|_| self.lock.is_some()) {
                fs::remove_file(&it.path)
                    .with_context(|| format!("cannot remove {}", it.path.display()))?;
            }
        }
        let mut spent = Duration::ZERO;
        for (at, resumed) in found.into_iter().filter_map(|it| it.place.zip(it.resumed)) {
            spent = spent.max(resumed.note.time_before + resumed.time);
            if resumed.note.device != self.device && resumed.step < resumed.planned_steps {
                let (subject, device) = (&stages[at].subject, &resumed.note.device);
                ui::note(format_args!(
                    "{subject} last ran on {device}, so its numbers will round in another way from here"
                ));
            }
            stages[at].resumed = Some(resumed);
        }
        self.started = self.started.checked_sub(spent).unwrap_or(self.started);
        Ok(())
    }

    /// Fails unless these checkpoints may be discarded.
    fn allow_to_go(&self, unfit: &[Found]) -> Result<()> {
        let changes = BTreeSet::from_iter(unfit.iter().flat_map(|it| it.changes.clone()));
        let problem = format!(
            "{} holds an unfinished run that this command cannot resume\n  {}",
            self.shown,
            Vec::from_iter(changes).join("\n  ")
        );
        let notes = Vec::from_iter(unfit.iter().map(|it| Some(&it.resumed.as_ref()?.note)));
        let was_sample = notes.iter().all(|note| note.is_some_and(|it| it.sample));
        match () {
            // The sample never stands in a real run's way, and never replaces one.
            _ if was_sample && !self.is_sample => {}
            _ if was_sample || (self.force && !self.is_sample) => ui::note(format_args!(
                "{problem}\n  so what does not fit starts anew"
            )),
            _ if self.lock.is_none() => ui::warn(problem),
            _ => {
                let again = match notes[0].map(|note| &note.command) {
                    Some(earlier) if *earlier == command() => {
                        "to go on with it, put back the files as they were; ".to_owned()
                    }
                    Some(earlier) => {
                        format!("run `blocks {}` to go on with it; ", earlier.join(" "))
                    }
                    None => String::new(),
                };
                let anew = if self.is_sample {
                    "remove that folder"
                } else {
                    "pass `--force`"
                };
                bail!("{problem}\nhint: {again}to start anew, {anew}")
            }
        }
        Ok(())
    }

    /// What a stage's checkpoints are to hold beside the run.
    pub(super) fn note(&self, stage: &Stage, logs: &Path) -> Result<serde_json::Value> {
        fs::create_dir_all(&self.dir).with_context(|| format!("cannot make {}", self.shown))?;
        let taken = stage.resumed.as_ref().map_or(Duration::ZERO, |it| it.time);
        Ok(serde_json::to_value(Note {
            identity: Identity::of(stage),
            sample: self.is_sample,
            is_pretraining: stage.task == Task::Pretraining,
            command: command(),
            device: self.device.clone(),
            dropout: stage.settings.dropout.residual,
            logs: logs.file_name().unwrap_or_default().display().to_string(),
            time_before: self.started.elapsed().saturating_sub(taken),
        })?)
    }

    /// Removes the folder, at once or not at all.
    pub fn discard(&self) -> Result<()> {
        if !self.dir.exists() {
            return Ok(());
        }
        let aside = self.dir.with_file_name(format!(
            ".{}{DISCARDED}",
            self.dir.file_name().unwrap_or_default().display()
        ));
        let _ = fs::remove_dir_all(&aside);
        (fs::rename(&self.dir, &aside).and_then(|()| fs::remove_dir_all(&aside)))
            .with_context(|| format!("cannot remove {}", self.shown))
    }

    /// Each unfinished command's folder, with the folders of its logs; and what killed writers left.
    pub fn survey(workspace: &Workspace) -> (Vec<(PathBuf, Vec<String>)>, Vec<PathBuf>) {
        let (mut unfinished, mut garbage) = (Vec::new(), Vec::new());
        for entry in fs::read_dir(Self::root(workspace))
            .into_iter()
            .flatten()
            .flatten()
        {
            let (dir, name) = (entry.path(), entry.file_name().display().to_string());
            let checkpoints = files_in(&dir, CHECKPOINT);
            if name.starts_with('.') && name.ends_with(DISCARDED) {
                garbage.push(dir);
                continue;
            }
            garbage.extend(files_in(&dir, "part"));
            if !checkpoints.is_empty() {
                let logs = checkpoints
                    .iter()
                    .flat_map(|path| read(path))
                    .map(|(_, note)| note.logs);
                unfinished.push((dir, logs.collect()));
            }
        }
        (unfinished, garbage)
    }
}
