//! The connection to the Hub, and how transfers are shown.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use blocks_hub::{Hub, Progress};
use indicatif::{DecimalBytes, ProgressBar};

use crate::ui;

/// Smaller files are there before a bar could be read.
const SMALLEST_SHOWN: u64 = 4_000_000;

/// `verb` is for the large files: `Downloading` or `Uploading`.
pub fn connect(verb: &'static str) -> Result<Hub> {
    Ok(Hub::from_env(Arc::new(Transfers::new(verb)))?)
}

pub struct Transfers {
    verb: &'static str,
    /// Each file's bar, and when it last had a line in the log.
    files: Mutex<HashMap<String, (ProgressBar, Option<Instant>)>>,
}

impl Transfers {
    pub fn new(verb: &'static str) -> Self {
        Self {
            verb,
            files: Mutex::default(),
        }
    }
}

impl blocks_opus::Progress for Transfers {
    fn started(&self, corpus: &str) {
        ui::status(
            self.verb,
            format_args!("{corpus} from OPUS, whose page gives its licence and whom to cite"),
        );
    }

    fn update(&self, file: &str, done: u64, total: u64) {
        Progress::update(self, file, done, total);
    }
}

impl Progress for Transfers {
    fn update(&self, file: &str, done: u64, total: u64) {
        if total < SMALLEST_SHOWN {
            return;
        }
        let mut files = self.files.lock().expect("showing progress does not panic");
        if done >= total {
            files.remove(file);
            return;
        }
        let (bar, last_line) =
            (files.entry(file.to_owned())).or_insert_with(|| (ui::bar(self.verb), None));
        let figures = format!("{file}, {} of {}", DecimalBytes(done), DecimalBytes(total));
        if !bar.is_hidden() {
            bar.set_length(total);
            bar.set_position(done);
            bar.set_message(ui::printable(&figures));
        } else if last_line.is_none_or(|last| last.elapsed() > ui::QUIET) {
            ui::status(self.verb, figures);
            *last_line = Some(Instant::now());
        }
    }

    fn retrying(&self, reason: &str, wait: Duration) {
        let wait = ui::duration(wait);
        ui::warn(format_args!("{reason}; trying again in {wait}"));
    }
}
