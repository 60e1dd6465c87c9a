//! From the command line and the file that it names to a sweep whose flags are all checked.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};

use super::cells::{Cell, Cells};
use super::file::{Grid, Section};
use super::flags::Flags;
use super::{Args, name_of, sweeps_dir};
use crate::commands::pretrain;
use crate::resolve::listing;
use crate::workspace::Workspace;

pub struct Sweep {
    pub file: PathBuf,
    /// What the file held.
    pub text: String,
    /// The flags that were given with it, in a form that holds in any folder.
    pub given: Flags,
    pub title: String,
    pub grids: Vec<Grid>,
    pub cells: Cells,
    /// The flags of `blocks pretrain`.
    pub pretrain: Flags,
    /// What `--jobs` changes in every run. A cell's name does not depend on it.
    pub sharing: Flags,
    /// Whether finished cells run again.
    pub again: bool,
}

impl Sweep {
    pub fn read(args: &Args, workspace: &Workspace) -> Result<Self> {
        let (path, text) = match &args.slurm.as_submitted {
            Some(copy) => (args.file.clone(), copy.clone()),
            None => Self::find(&args.file, workspace).map(|path| (path.clone(), path))?,
        };
        (crate::settings_file::read(&text).and_then(|text| Self::parse(&path, text, args)))
            .with_context(|| format!("cannot use the sweep {}", workspace.display(&path)))
    }

    fn find(file: &Path, workspace: &Workspace) -> Result<PathBuf> {
        let (dir, named) = (sweeps_dir(workspace), format!("{}.toml", file.display()));
        let places = [file.to_owned(), PathBuf::from(&named), dir.join(&named)];
        places
            .into_iter()
            .find(|path| path.is_file())
            .with_context(|| {
                let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
                let names = BTreeSet::from_iter(entries.map(|entry| name_of(&entry.path())));
                let (file, dir) = (file.display(), workspace.display(&dir));
                format!(
                    "there is no sweep file {file}\n{dir} has: {}",
                    listing(names)
                )
            })
    }

    fn parse(path: &Path, text: String, args: &Args) -> Result<Self> {
        let mut file: Section = toml::from_str(&text)?;
        let absolute = |path: &Path| anyhow::Ok(path::absolute(path)?.display().to_string());
        let mut overrides = args.overrides.0.clone().without(&["force"]);
        if let Some(preset) = overrides.get("preset").filter(|it| it.ends_with(".toml")) {
            overrides = overrides.with("preset", absolute(preset.as_ref())?);
        }
        let again = args.overrides.0.get("force").is_some();
        let mut given = overrides.clone().with("force", again);
        if let Some(dir) = &args.data {
            file.compose = file.compose.with("data", absolute(dir)?);
            given = given.with("data", absolute(dir)?);
        }
        let mut grids = file.grids(&name_of(path))?;
        if let Some(seed) = overrides.get("seed") {
            let seed = seed.parse()?;
            grids.iter_mut().for_each(|grid| grid.seeds = vec![seed]);
        }

        let cells = |overrides: &Flags| Cells::of(&grids, overrides);
        let mut sharing = Flags::default();
        // Slurm gives each task cores of its own.
        let jobs = args.jobs.filter(|_| !args.slurm.slurm).unwrap_or(1);
        if jobs > 1 && overrides.get("threads").is_none() {
            let cores = thread::available_parallelism()?.get();
            sharing = sharing.with("threads", (cores / jobs).max(1) as i64);
        }
        if let Some(time) = overrides.get("max-time") {
            let (time, cells) = (humantime::parse_duration(&time)?, cells(&overrides)?);
            overrides = overrides.with("max-time", equal_share(time, &cells, 1));
            sharing = sharing.with("max-time", equal_share(time, &cells, jobs));
        }
        let pretrain = file.pretrain.under(&overrides).with_all(&sharing);
        (pretrain.parse::<pretrain::Args>(&["und"])).context("in `pretrain`")?;
        Ok(Self {
            // A submitted sweep outlives its file.
            file: path.canonicalize().or_else(|_| path::absolute(path))?,
            text,
            given,
            again,
            cells: cells(&overrides)?,
            title: file.title.unwrap_or(name_of(path)),
            grids,
            pretrain,
            sharing,
        })
    }
}

/// Done or not, every cell and every pre-training counts, so that a resumed sweep has the same shares.
fn equal_share(time: Duration, cells: &Cells, jobs: usize) -> String {
    let (mut languages, mut joints) = (BTreeSet::new(), BTreeSet::new());
    for Cell { flags, joint, .. } in &cells.all {
        let halves = BTreeSet::from(["src", "tgt"].map(|flag| flags.get(flag)));
        match joint {
            None => languages.extend(halves),
            Some(joint) => {
                let text = ["data", "train", "max-pairs"];
                let text = text.map(|flag| BTreeSet::from_iter(flags.values(flag)));
                joints.insert((halves, text, joint.flags.arguments()));
            }
        }
    }
    let runs = [languages.len(), joints.len(), cells.all.len()];
    let turns: usize = runs.iter().map(|count| count.div_ceil(jobs)).sum();
    format!("{}ms", (time / turns as u32).as_millis().max(1))
}
