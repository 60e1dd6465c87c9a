//! Finding the blocks that a sweep's cells start from, and making those that are missing.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};

use super::joint::{self, Joint};
use super::reading::Sweep;
use super::workers::Workers;
use super::{is_done, pretraining};
use crate::commands::compose::{Inputs, Survey};
use crate::comparison::JointOutline;
use crate::data::announce_sample;
use crate::resolve::listing;
use crate::runs::Runs;
use crate::ui;
use crate::workspace::Workspace;

/// A joint pre-training, and the numbers of the cells that start from it.
struct Shared {
    outline: JointOutline,
    cells: Vec<(usize, Joint)>,
}

impl Sweep {
    /// What each cell reads, as things stand.
    pub fn inputs(&self, workspace: &Workspace) -> Vec<Result<Inputs>> {
        let (mut survey, cells) = (Survey::default(), self.cells.all.iter());
        Vec::from_iter(cells.map(|cell| survey.inputs(&cell.args, workspace)))
    }

    /// What each cell reads, and the joint pre-trainings. With `workers`, the blocks that are
    /// missing are made first.
    pub fn find_blocks(
        &mut self,
        mut inputs: Vec<Result<Inputs>>,
        workspace: &Workspace,
        workers: Option<&Workers>,
    ) -> Result<(Vec<Result<Inputs>>, Vec<JointOutline>)> {
        if inputs.iter().flatten().any(|it| it.sources.is_sample) {
            announce_sample();
        }
        let joints = self.joints(&mut inputs, workspace);
        if self.make_languages(&inputs, workspace, workers)? {
            let (mut survey, cells) = (Survey::default(), self.cells.all.iter().zip(&mut inputs));
            for (cell, inputs) in cells.filter(|(cell, _)| cell.joint.is_none()) {
                *inputs = survey.inputs(&cell.args, workspace);
            }
        }
        let failures = self.make_joints(&joints, workspace, workers)?;

        let (mut survey, runs) = (Survey::default(), Runs::read(workspace)?);
        for (shared, failure) in joints.iter().zip(failures) {
            let is_done = shared.is_done(workspace, &runs);
            for (number, joint) in &shared.cells {
                let (cell, inputs) = (&mut self.cells.all[*number], &mut inputs[*number]);
                if let Some(error) = &failure {
                    *inputs = Err(anyhow!("its joint pre-training failed: {error:#}"));
                } else if is_done {
                    cell.set(&joint.as_parents())?;
                    *inputs = survey.inputs(&cell.args, workspace);
                } else if let Ok(inputs) = inputs {
                    inputs.missing = [joint.stem.clone()].into();
                }
            }
        }
        Ok((inputs, joints.into_iter().map(|it| it.outline).collect()))
    }

    /// Whether any language was pre-trained.
    fn make_languages(
        &self,
        inputs: &[Result<Inputs>],
        workspace: &Workspace,
        workers: Option<&Workers>,
    ) -> Result<bool> {
        let usable = self.cells.usable(inputs);
        let separate = usable.iter().filter(|(cell, _)| cell.joint.is_none());
        let blocks = BTreeSet::from_iter(separate.flat_map(|(_, it)| it.blocks.clone()));
        if !blocks.is_empty() {
            ui::status(
                "Using",
                format_args!(
                    "these as they are, whatever `[pretrain]` says: {}",
                    listing(blocks)
                ),
            );
        }
        let missing = Vec::from_iter(pretraining::missing(&usable).into_keys()).join(", ");
        if missing.is_empty() {
            return Ok(false);
        }
        ui::status(
            "Missing",
            format_args!("blocks for {missing}, which are pre-trained first"),
        );
        if let Some(workers) = workers {
            // A language that fails is reported then, and again by the cells that are left without it.
            pretraining::run(self, &usable, |_| true, workspace, workers)?;
        }
        Ok(workers.is_some())
    }

    /// Each once. A cell whose own cannot be worked out fails.
    fn joints(&self, inputs: &mut [Result<Inputs>], workspace: &Workspace) -> Vec<Shared> {
        let (mut survey, mut all) = (Survey::default(), Vec::<Shared>::new());
        for (number, (cell, inputs)) in self.cells.all.iter().zip(inputs).enumerate() {
            let (Some(wanted), Ok(read)) = (&cell.joint, &*inputs) else {
                continue;
            };
            let joint = match Joint::of((cell, read), &wanted.flags, &mut survey, workspace) {
                Ok(joint) => joint,
                Err(error) => {
                    *inputs = Err(error);
                    continue;
                }
            };
            let known = all.iter().position(|it| it.outline.name == joint.stem);
            let at = known.unwrap_or_else(|| {
                let outline = JointOutline {
                    name: joint.stem.clone(),
                    label: wanted.label.clone(),
                    columns: Vec::new(),
                };
                let cells = Vec::new();
                all.push(Shared { outline, cells });
                all.len() - 1
            });
            let Shared { outline, cells } = &mut all[at];
            if !outline.columns.contains(&cell.column) {
                outline.columns.push(cell.column.clone());
            }
            cells.push((number, joint));
        }
        all
    }

    /// For each, the reason if it failed.
    fn make_joints(
        &self,
        joints: &[Shared],
        workspace: &Workspace,
        workers: Option<&Workers>,
    ) -> Result<Vec<Option<anyhow::Error>>> {
        let runs = Runs::read(workspace)?;
        let mut left = Vec::from_iter(0..joints.len());
        left.retain(|&at| !joints[at].is_done(workspace, &runs));
        let jobs = Vec::from_iter(left.iter().map(|&at| {
            let Shared { outline, cells } = &joints[at];
            cells[0].1.job(joint::label(outline), &self.sharing)
        }));
        if let (all @ 1.., left) = (joints.len(), left.len()) {
            let done = all - left;
            ui::status(
                "Plan",
                format_args!("{all} joint pre-trainings: {done} done, {left} to run"),
            );
        }
        let mut failures = Vec::from_iter(joints.iter().map(|_| None));
        if let Some(workers) = workers {
            for (number, error) in workers.run("Pre-training", &jobs)? {
                failures[left[number]] = Some(error);
            }
        }
        Ok(failures)
    }
}

impl Shared {
    fn is_done(&self, workspace: &Workspace, runs: &Runs) -> bool {
        let blocks = self.cells[0].1.blocks();
        blocks.iter().all(|name| is_done(name, workspace, runs))
    }
}
