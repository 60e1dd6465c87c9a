//! The cells that gave no result, by reason.

use std::collections::BTreeMap;

use anyhow::{Error, Result, ensure};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Failures(BTreeMap<String, Vec<String>>);

impl Failures {
    pub fn add(&mut self, cell: &str, error: &Error) {
        self.0
            .entry(format!("{error:#}"))
            .or_default()
            .push(cell.to_owned());
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(reason, cells)| match cells.len() {
            1 => format!("`{}` failed: {reason}", cells[0]),
            count => format!("`{}` and {} more failed: {reason}", cells[0], count - 1),
        })
    }

    pub fn json(&self) -> Value {
        (self.0.iter())
            .map(|(error, cells)| json!({"cells": cells, "error": error}))
            .collect()
    }

    pub fn into_result(self) -> Result<()> {
        ensure!(
            self.0.is_empty(),
            "cells that failed: {}\n{}\nhint: once that is mended, the same command runs them and skips the rest",
            self.0.values().map(Vec::len).sum::<usize>(),
            Vec::from_iter(self.lines()).join("\n")
        );
        Ok(())
    }
}
