//! One command's job arrays: their scripts, their dependencies, and their way into the queue.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::Serialize;

use super::queue::{Queue, keys_file};
use super::{Task, client};
use crate::commands::sweep::reading::Sweep;
use crate::commands::sweep::workers::own_program;
use crate::commands::sweep::{Args, name_of};
use crate::runs::write_json_lines;
use crate::ui;
use crate::workspace::Workspace;

/// The sweep's file as it was, so that editing it changes nothing that is queued.
const COPY: &str = "sweep.toml";

/// A task that the sweep needs.
pub struct Entry {
    pub task: Task,
    /// Says what it makes, in any sweep.
    pub key: String,
    pub label: String,
    pub after: BTreeSet<Dependency>,
}

/// Each has the id of a job or of one of its tasks.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Dependency {
    #[strum(to_string = "afterok:{0}")]
    Success(String),
    #[strum(to_string = "afterany:{0}")]
    End(String),
}

#[derive(Serialize)]
pub struct Array {
    pub id: String,
    /// The label of each.
    tasks: Vec<String>,
    pub command: String,
    pub script: String,
}

pub struct Submission<'a> {
    pub dir: PathBuf,
    pub arrays: Vec<Array>,
    /// The labels of the tasks that were in the queue already, by id.
    pub found: BTreeMap<String, String>,
    sweep: &'a Sweep,
    args: &'a Args,
    workspace: &'a Workspace,
    queue: &'a Queue,
    array_limit: usize,
}

/// The job that a task belongs to.
fn job_of(id: &str) -> &str {
    id.split_once('_').map_or(id, |(job, _)| job)
}

fn shell_words<S: AsRef<str>>(words: &[S]) -> Result<String> {
    Ok(shlex::try_join(words.iter().map(S::as_ref))?)
}

impl<'a> Submission<'a> {
    pub fn new(
        sweep: &'a Sweep,
        args: &'a Args,
        workspace: &'a Workspace,
        queue: &'a Queue,
    ) -> Self {
        let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        Self {
            dir: super::dir(workspace).join(now.replace(['-', ':'], "")),
            arrays: Vec::new(),
            found: BTreeMap::new(),
            array_limit: client::array_limit(),
            sweep,
            args,
            workspace,
            queue,
        }
    }

    /// The ids of the jobs that hold the sweep's tasks so far.
    pub fn all_jobs(&self) -> impl Iterator<Item = String> {
        let new = self.arrays.iter().map(|it| &it.id);
        new.chain(self.found.keys()).map(|id| job_of(id).to_owned())
    }

    /// Submits those that are not queued, in an array for each set of dependencies. Returns the id
    /// of every entry's task, by key.
    pub fn add(&mut self, kind: &str, entries: Vec<Entry>) -> Result<BTreeMap<String, String>> {
        let (mut ids, mut groups) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for mut entry in entries {
            let earlier = self.queue.tasks(&entry.key);
            // An earlier task cannot be waiting for a job that is only now submitted.
            let is_outdated = entry.after.iter().any(|it| self.is_new(it));
            if let Some(task) = earlier.iter().find(|it| !it.is_ending && !is_outdated) {
                ui::status(
                    "Queued",
                    format_args!("{}, from before: {}", task.id, entry.label),
                );
                self.found.insert(task.id.clone(), entry.label);
                ids.insert(entry.key, task.id.clone());
            } else {
                // So that two never write the same files at once. Outdated cells wait for their
                // whole job, which keeps them in one array.
                entry.after.extend(earlier.iter().map(|it| {
                    Dependency::End(if it.is_ending { &it.id } else { job_of(&it.id) }.to_owned())
                }));
                groups.entry(entry.after.clone()).or_default().push(entry);
            }
        }
        let (verb, limit) = (
            if self.args.dry_run {
                "Would submit"
            } else {
                "Submitted"
            },
            self.array_limit,
        );
        for entries in groups.values().flat_map(|group| group.chunks(limit)) {
            let array = self.submit(kind, entries)?;
            for (index, entry) in entries.iter().enumerate() {
                let id = format!("{}_{index}", array.id);
                ui::status(verb, format_args!("{id}: {}", entry.label));
                ids.insert(entry.key.clone(), id);
            }
            self.arrays.push(array);
        }
        Ok(ids)
    }

    fn is_new(&self, (Dependency::Success(id) | Dependency::End(id)): &Dependency) -> bool {
        self.arrays.iter().any(|it| it.id == job_of(id))
    }

    /// `entries` have the same dependencies.
    fn submit(&self, kind: &str, entries: &[Entry]) -> Result<Array> {
        let number = self.arrays.len() + 1;
        let (path, script) = (
            self.dir.join(format!("{number}-{kind}.sh")),
            self.script(entries)?,
        );
        let arguments = self.arguments(entries, &path);
        let id = if self.args.dry_run {
            format!("JOB{number}")
        } else {
            let written = fs::create_dir_all(&self.dir)
                .and_then(|()| match number {
                    // Tasks may be reading it by the time of the second array.
                    1 => fs::write(self.dir.join(COPY), &self.sweep.text),
                    _ => Ok(()),
                })
                .and_then(|()| fs::write(&path, &script));
            written.with_context(|| {
                format!("cannot write in {}", self.workspace.display(&self.dir))
            })?;
            write_json_lines(
                &keys_file(&path),
                &Vec::from_iter(entries.iter().map(|it| &it.key)),
            )?;
            client::sbatch(&arguments)
                .with_context(|| format!("cannot submit the sweep's {kind}"))?
        };
        Ok(Array {
            id,
            tasks: entries.iter().map(|it| it.label.clone()).collect(),
            command: format!("sbatch {}", shell_words(&arguments)?),
            script,
        })
    }

    fn arguments(&self, entries: &[Entry], script: &Path) -> Vec<String> {
        let at_a_time = self
            .args
            .jobs
            .map(|jobs| format!("%{jobs}"))
            .unwrap_or_default();
        // Slurm would expand a `%`, even in the folder that a relative path starts from.
        let logs = self.dir.display().to_string().replace('%', "%%");
        let mut arguments = vec![
            "--parsable".to_owned(),
            format!("--job-name=blocks-{}", name_of(&self.sweep.file)),
            format!("--array=0-{}{at_a_time}", entries.len() - 1),
            format!("--output={logs}/%A_%a.log"),
            "--open-mode=append".to_owned(),
            "--requeue".to_owned(),
        ];
        let after = Vec::from_iter(entries[0].after.iter().map(Dependency::to_string));
        if !after.is_empty() {
            arguments.push(format!("--dependency={}", after.join(",")));
            // Or cells whose pre-training failed would wait for ever, and the tables with them.
            arguments.push("--kill-on-invalid-dep=yes".to_owned());
        }
        arguments.extend(self.args.slurm.sbatch.clone());
        arguments.push(script.display().to_string());
        arguments
    }

    fn script(&self, entries: &[Entry]) -> Result<String> {
        let shown = |path: &Path| path.display().to_string();
        let mut command = vec![
            shown(&own_program()?),
            "sweep".to_owned(),
            shown(&self.sweep.file),
            format!("--as-submitted={}", shown(&self.dir.join(COPY))),
            format!("--registry={}", shown(self.workspace.registry().root())),
        ];
        command.extend(self.sweep.given.arguments());
        let mut cases = String::new();
        for (index, Entry { task, label, .. }) in entries.iter().enumerate() {
            // As `{:?}`, a label has no line break to end its comment.
            cases += &format!(
                "{index}) task={} ;; # {label:?}\n",
                shell_words(&[task.to_string()])?
            );
        }
        let root = shell_words(&[shown(self.workspace.root())])?;
        let command = shell_words(&command)?;
        Ok(format!(
            "#!/bin/sh\n\
             cd {root} || exit\n\
             # A thread for each core that Slurm gave, even where the node's others are in sight.\n\
             export RAYON_NUM_THREADS=\"$SLURM_CPUS_ON_NODE\"\n\
             case $SLURM_ARRAY_TASK_ID in\n\
             {cases}\
             esac\n\
             exec {command} --task=\"$task\"\n"
        ))
    }
}
