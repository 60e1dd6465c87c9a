//! How far a sweep has got: which cells are done, can run, wait for blocks or have failed.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use blocks_manifest::same_language;
use serde_json::{Value, json};

use super::cells::Cell;
use super::failures::Failures;
use super::reading::Sweep;
use super::workers::{Job, Workers};
use super::{is_done, name_of, place_of, pretraining};
use crate::commands::compose::Inputs;
use crate::comparison::{JointOutline, Outline};
use crate::runs::Runs;
use crate::workspace::Workspace;
use crate::{Global, ui};

pub struct Standing {
    /// The sweep's.
    pub name: String,
    pub outline: Outline,
    cells: usize,
    done: usize,
    /// The number and name of each cell that can run now.
    pub left: Vec<(usize, String)>,
    /// The number of each cell that lacks blocks, with the languages or the joint stem that it lacks.
    pub waiting: Vec<(usize, BTreeSet<String>)>,
    pub failures: Failures,
}

impl Sweep {
    /// With `workers`, the blocks that are missing are made first, and no cell is left waiting.
    pub fn standing(
        &mut self,
        workspace: &Workspace,
        workers: Option<&Workers>,
    ) -> Result<Standing> {
        let inputs = self.inputs(workspace);
        self.cells.check_comparable(&self.grids, &inputs)?;
        let dictionary_words = self.dictionary_words(&inputs)?;
        let (inputs, joints) = self.find_blocks(inputs, workspace, workers)?;
        let mut to_come = pretraining::missing(&self.cells.usable(&inputs));
        to_come.retain(|_, _| workers.is_none());

        let (mut failures, mut names, mut waiting) = (Failures::default(), Vec::new(), Vec::new());
        for (number, (cell, inputs)) in self.cells.all.iter().zip(&inputs).enumerate() {
            let mut name = None;
            match (inputs.as_ref()).map(|it| (it, awaited(cell, it, to_come.keys().copied()))) {
                Ok((inputs, awaited)) => match awaited.first() {
                    None => name = Some(cell.name(inputs)),
                    Some(_) if workers.is_none() => waiting.push((number, awaited)),
                    Some(it) => failures.add(&cell.label, &anyhow!("`{it}` has no block")),
                },
                Err(error) => failures.add(&cell.label, error),
            }
            names.push(name);
        }

        let (runs, mut taken) = (Runs::read(workspace)?, BTreeSet::new());
        let named = names.iter().enumerate();
        let mut left = Vec::from_iter(named.filter_map(|(cell, name)| Some((cell, name.clone()?))));
        left.retain(|(_, name)| {
            taken.insert(name.clone()) && (self.again || !is_done(name, workspace, &runs))
        });
        // The first seed of everything comes first, so that tables fill early.
        left.sort_by_key(|&(cell, _)| self.cells.all[cell].seed);
        waiting.sort_by_key(|&(cell, _)| self.cells.all[cell].seed);
        Ok(Standing {
            name: name_of(&self.file),
            outline: Outline {
                title: self.title.clone(),
                file: place_of(&self.file, workspace),
                tables: self.cells.outlines(&self.grids, &names, dictionary_words),
                joints,
            },
            cells: names.len(),
            done: taken.len() - left.len(),
            left,
            waiting,
            failures,
        })
    }

    pub fn job(&self, cell: usize, name: &str) -> Job {
        let cell = &self.cells.all[cell];
        let flags = cell.flags.clone().with_all(&self.sharing);
        // Only this cell has this name, so `--force` replaces nothing but its own earlier try.
        let flags = flags.with("name", name).with("force", true);
        Job {
            label: cell.label.clone(),
            arguments: [vec!["compose".to_owned()], flags.arguments()].concat(),
        }
    }
}

/// A half with random weights lacks nothing, but takes its vocabulary from a block that is `to_come`.
fn awaited<'a>(
    cell: &Cell,
    inputs: &Inputs,
    to_come: impl Iterator<Item = &'a str>,
) -> BTreeSet<String> {
    let lacks_a_block = cell.joint.is_none() && inputs.blocks.len() < inputs.languages.len();
    let is_own = |language: &&str| {
        inputs
            .languages
            .iter()
            .any(|it| same_language(it, language))
    };
    let own = to_come.filter(|it| lacks_a_block && is_own(it));
    own.map(str::to_owned)
        .chain(inputs.missing.clone())
        .collect()
}

impl Standing {
    pub fn announce(&self) {
        self.failures.lines().for_each(ui::warn);
        let (cells, done, left) = (self.cells, self.done, self.unfinished().count());
        ui::status(
            "Plan",
            format_args!("{cells} cells: {done} done, {left} to run"),
        );
    }

    /// The numbers of the cells that can run, now or later.
    pub fn unfinished(&self) -> impl Iterator<Item = usize> {
        let waiting = self.waiting.iter().map(|(cell, _)| *cell);
        self.left.iter().map(|(cell, _)| *cell).chain(waiting)
    }

    pub fn joints_left(&self) -> impl Iterator<Item = &JointOutline> {
        let is_awaited = |name| self.waiting.iter().any(|(_, it)| it.contains(name));
        (self.outline.joints.iter()).filter(move |it| is_awaited(&it.name))
    }

    /// What `--json` gives, however the cells are run.
    pub fn json(&self) -> Value {
        json!({"name": self.name, "cells": self.cells, "skipped": self.done, "failed": self.failures.json()})
    }

    /// The tables, from the runs that have finished by now.
    pub fn markdown(&self, workspace: &Workspace) -> Result<String> {
        let runs = Runs::read(workspace)?;
        let tables = self.outline.tables(workspace, &runs)?;
        let joints = self.outline.joints(workspace, &runs).markdown();
        let tables = tables.iter().map(|table| table.markdown());
        Ok(Vec::from_iter(tables.chain(joints)).join("\n\n"))
    }

    /// Prints the tables, and fails if a cell has.
    pub fn conclude(self, workspace: &Workspace, global: &Global, dry_run: bool) -> Result<()> {
        if global.json {
            let (runs, mut object) = (Runs::read(workspace)?, self.json());
            object["tables"] = json!(self.outline.tables(workspace, &runs)?);
            object["joint"] = json!(self.outline.joints(workspace, &runs));
            ui::print_json(&object)?;
        } else {
            ui::print(self.markdown(workspace)?)?;
        }
        self.failures.into_result()?;
        if !dry_run {
            ui::status("Next", format_args!("blocks report {}", self.name));
        }
        Ok(())
    }
}
