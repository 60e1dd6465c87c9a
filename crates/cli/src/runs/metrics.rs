//! A run's figures at each step, as JSON lines and for TensorBoard.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use blocks_train::{Observer, Progress};
use serde::{Deserialize, Serialize};

use super::tensorboard::Events;
use crate::ui;

pub(super) const FILE: &str = "metrics.jsonl";

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    pub step: u64,
    pub seconds: f32,
    pub learning_rate: f32,
    /// Of this step's batch, with dropout and without label smoothing.
    pub loss: f32,
    pub target_tokens_per_s: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dev_loss: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dev_bleu: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dev_chrf: Option<f32>,
    /// The percentage of target tokens that the model ranks first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dev_accuracy: Option<f32>,
}

pub struct MetricsLog {
    dir: PathBuf,
    began: Instant,
    time_before: Duration,
    /// `None` once a write has failed: a log is not worth the run.
    files: Option<(File, Events)>,
}

impl MetricsLog {
    /// Goes on after `step` steps that took `time`. What a killed run logged after those is dropped.
    pub fn open(dir: &Path, step: u64, time: Duration) -> Result<Self> {
        let mut log = Self {
            files: None,
            dir: dir.to_owned(),
            began: Instant::now(),
            time_before: time,
        };
        let mut open = || {
            let (path, draft) = (dir.join(FILE), dir.join(FILE).with_extension("part"));
            let earlier = File::open(&path)
                .into_iter()
                .flat_map(|file| BufReader::new(file).lines());
            let earlier = earlier.map_while(|line| serde_json::from_str::<Point>(&line.ok()?).ok());
            log.files = Some((File::create(&draft)?, Events::create(dir)?));
            earlier
                .take_while(|point| point.step <= step)
                .try_for_each(|point| log.write(point))?;
            fs::rename(draft, path)
        };
        open().with_context(|| format!("cannot write in {}", dir.display()))?;
        Ok(log)
    }

    fn write(&mut self, point: Point) -> io::Result<()> {
        let Some((lines, events)) = &mut self.files else {
            return Ok(());
        };
        // In one write, so that whoever follows the file never sees half a line.
        lines.write_all((serde_json::to_string(&point)? + "\n").as_bytes())?;
        let scalars = [
            ("train/loss", Some(point.loss)),
            ("train/learning_rate", Some(point.learning_rate)),
            ("train/target_tokens_per_s", Some(point.target_tokens_per_s)),
            ("dev/loss", point.dev_loss),
            ("dev/bleu", point.dev_bleu),
            ("dev/chrf", point.dev_chrf),
            ("dev/accuracy", point.dev_accuracy),
        ];
        let scalars = scalars
            .into_iter()
            .filter_map(|(tag, value)| Some((tag, value?)));
        events.add_scalars(point.step, scalars)
    }
}

impl Observer for MetricsLog {
    fn stepped(&mut self, progress: &Progress) {
        let dev = progress.validation;
        let point = Point {
            step: progress.step,
            seconds: (self.time_before + self.began.elapsed()).as_millis() as f32 / 1e3,
            learning_rate: progress.learning_rate,
            loss: progress.loss.mean() as f32,
            target_tokens_per_s: progress.target_tokens_per_s.round() as f32,
            dev_loss: dev.map(|dev| dev.loss as f32),
            dev_bleu: dev.and_then(|dev| Some(dev.bleu? as f32)),
            dev_chrf: dev.and_then(|dev| Some(dev.chrf? as f32)),
            dev_accuracy: dev.and_then(|dev| Some(dev.accuracy? as f32)),
        };
        if let Err(error) = self.write(point) {
            ui::warn(format_args!(
                "the logs in {} end here: {error}",
                self.dir.display()
            ));
            self.files = None;
        }
    }
}
