//! A progress bar on a terminal, and plain lines anywhere else.

use std::time::Instant;

use blocks_train::{Observer, Progress, Validation};
use indicatif::ProgressBar;

use crate::ui;

/// The share of the shown loss that each step's takes.
const LOSS_SMOOTHING: f64 = 0.1;

pub struct Reporter {
    verb: &'static str,
    subject: String,
    bar: ProgressBar,
    loss: Option<f64>,
    validation: Option<Validation>,
    last_line: Instant,
}

impl Reporter {
    pub fn new(verb: &'static str, subject: &str) -> Self {
        Self {
            verb,
            subject: subject.to_owned(),
            bar: ui::bar(verb),
            loss: None,
            validation: None,
            last_line: Instant::now(),
        }
    }
}

impl Observer for Reporter {
    fn stepped(&mut self, progress: &Progress) {
        let latest = progress.loss.mean();
        let loss = self
            .loss
            .map_or(latest, |loss| loss + LOSS_SMOOTHING * (latest - loss));
        (self.loss, self.validation) = (Some(loss), progress.validation.or(self.validation));
        let dev = match self.validation {
            None => String::new(),
            Some(Validation {
                loss, chrf: None, ..
            }) => format!(", dev {loss:.2}"),
            Some(Validation {
                loss,
                chrf: Some(chrf),
                ..
            }) => format!(", dev {loss:.2}, dev chrF {chrf:.1}"),
        };
        let speed = ui::count(progress.target_tokens_per_s as u64);
        let figures = format!(
            "{} left, {speed} tokens/s, loss {loss:.2}{dev}",
            ui::duration(progress.time_left)
        );
        if !self.bar.is_hidden() {
            self.bar.update(|bar| {
                bar.set_len(progress.planned_steps);
                bar.set_pos(progress.step);
            });
            self.bar.set_message(format!("{}: {figures}", self.subject));
        } else if progress.validation.is_some() || self.last_line.elapsed() > ui::QUIET {
            let (step, steps) = (ui::count(progress.step), ui::count(progress.planned_steps));
            ui::status(
                self.verb,
                format_args!("{}: step {step} of {steps}, {figures}", self.subject),
            );
            self.last_line = Instant::now();
        }
    }
}
