//! What one task of a job array does on its node: a part of the sweep, unless that is done by then.

use std::fs;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, bail};

use crate::commands::sweep::reading::Sweep;
use crate::commands::sweep::workers::Workers;
use crate::commands::sweep::{is_done, pretraining};
use crate::runs::Runs;
use crate::ui;
use crate::workspace::Workspace;

/// A cell goes by its number, since its name follows from blocks that may not be there yet.
#[derive(Debug, Clone, strum::Display)]
pub enum Task {
    #[strum(to_string = "language:{0}")]
    Language(String),
    /// The pre-training that this cell starts from.
    #[strum(to_string = "joint:{0}")]
    Joint(usize),
    #[strum(to_string = "cell:{0}")]
    Cell(usize),
    #[strum(to_string = "tables")]
    Tables,
}

impl FromStr for Task {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.split_once(':') {
            Some(("language", language)) => Self::Language(language.to_owned()),
            Some(("joint", cell)) => Self::Joint(cell.parse()?),
            Some(("cell", cell)) => Self::Cell(cell.parse()?),
            None if text == "tables" => Self::Tables,
            _ => bail!("give language:LANG, joint:N, cell:N or tables"),
        })
    }
}

impl Task {
    pub fn run(&self, mut sweep: Sweep, workspace: &Workspace) -> Result<()> {
        let workers = Workers::new(workspace, 1)?.verbose();
        let mut inputs_of = |cell, workers| {
            sweep.cells.keep_only(cell)?;
            let (mut inputs, _) = sweep.find_blocks(sweep.inputs(workspace), workspace, workers)?;
            inputs.swap_remove(0)
        };
        let mut failures = match *self {
            Self::Tables => return write_tables(sweep, workspace),
            Self::Joint(cell) => return inputs_of(cell, Some(&workers)).map(drop),
            Self::Language(ref language) => {
                let inputs = sweep.inputs(workspace);
                let cells = sweep.cells.usable(&inputs);
                pretraining::run(&sweep, &cells, |it| it == language, workspace, &workers)?
            }
            Self::Cell(cell) => {
                let inputs = inputs_of(cell, None)?;
                if let Some(missing) = inputs.missing.first() {
                    bail!("`{missing}` has no block\nhint: submit the sweep again");
                }
                let name = sweep.cells.all[0].name(&inputs);
                if !sweep.again && is_done(&name, workspace, &Runs::read(workspace)?) {
                    ui::status("Unchanged", format_args!("{name} is done already"));
                    return Ok(());
                }
                workers.run("Running", &[sweep.job(0, &name)])?
            }
        };
        failures.pop().map_or(Ok(()), |(_, error)| Err(error))
    }
}

/// Fails if the tables have gaps, so that this job's state is the sweep's.
fn write_tables(mut sweep: Sweep, workspace: &Workspace) -> Result<()> {
    sweep.again = false;
    let mut standing = sweep.standing(workspace, None)?;
    standing.outline.save(workspace, &standing.name)?;
    let (path, tables) = (
        super::tables_file(workspace, &standing.name),
        standing.markdown(workspace)?,
    );
    let shown = workspace.display(&path);
    fs::write(&path, format!("{tables}\n")).with_context(|| format!("cannot write {shown}"))?;
    ui::print(tables)?;
    ui::status("Saved", shown);
    let logs = workspace.display(&super::dir(workspace));
    let reason = anyhow!("its task, or its pre-training, did not finish; their logs are in {logs}");
    for cell in Vec::from_iter(standing.unfinished()) {
        standing.failures.add(&sweep.cells.all[cell].label, &reason);
    }
    standing.failures.into_result()
}
