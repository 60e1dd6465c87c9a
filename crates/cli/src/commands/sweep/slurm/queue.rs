//! The tasks that earlier submissions from this workspace still have in Slurm's queue.
//!
//! Slurm says which script a task runs, and a file beside the script says what each task makes. No
//! job id is kept, so a job counts even if its submitter was killed before it learned the id.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::client;
use crate::runs::read_json_lines;

pub struct Queued {
    /// `JOB_INDEX`
    pub id: String,
    /// It was cancelled or has finished, and may still be saving.
    pub is_ending: bool,
}

pub struct Queue {
    by_key: HashMap<String, Vec<Queued>>,
    /// Two submissions at once would each miss the other's tasks.
    _lock: Option<File>,
}

/// Has a line for each of a script's tasks.
pub fn keys_file(script: &Path) -> PathBuf {
    script.with_extension("keys")
}

impl Queue {
    /// `dir` has the submissions.
    pub fn read(dir: &Path, dry_run: bool) -> Result<Self> {
        let has_earlier = || {
            fs::read_dir(dir)
                .into_iter()
                .flatten()
                .flatten()
                .any(|it| it.path().is_dir())
        };
        let _lock = (!dry_run).then(|| lock(dir)).transpose()?;
        let listing = has_earlier()
            .then(client::squeue)
            .transpose()?
            .unwrap_or_default();
        let (mut by_key, mut scripts) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        // The folder's path may hold any character; what follows it is the sweep's own choice.
        for rest in listing.split(&format!("{}/", dir.display())).skip(1) {
            let Some((script, index, task)) = parse(rest) else {
                continue;
            };
            let keys = match scripts.entry(script) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(
                    read_json_lines::<String>(&keys_file(&dir.join(script))).with_context(
                        || {
                            format!(
                                "cannot tell what the task {} makes\nhint: `scancel` its job",
                                task.id
                            )
                        },
                    )?,
                ),
            };
            if let Some(key) = keys.get(index) {
                by_key.entry(key.clone()).or_default().push(task);
            }
        }
        Ok(Self { by_key, _lock })
    }

    pub fn tasks(&self, key: &str) -> &[Queued] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }
}

fn lock(dir: &Path) -> Result<File> {
    client::check_installed()?;
    let file = fs::create_dir_all(dir).and_then(|()| File::create(dir.join("lock")));
    (file.and_then(|file| file.lock().map(|()| file)))
        .with_context(|| format!("cannot lock {}", dir.display()))
}

/// A task's script, its index in its array, and itself.
fn parse(line: &str) -> Option<(&str, usize, Queued)> {
    let mut words = line.split_whitespace();
    let (script, id, state) = (words.next()?, words.next()?, words.next()?);
    let task = Queued {
        id: id.to_owned(),
        is_ending: state == "COMPLETING",
    };
    Some((script, id.split_once('_')?.1.parse().ok()?, task))
}
