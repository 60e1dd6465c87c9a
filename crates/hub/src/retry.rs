//! When to try again, and when to give up.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use crate::failure::{Failure, Subject};
use crate::{Hub, Result};

const MOST_RETRIES: u32 = 5;
/// In all, for one request. It lets one of the Hub's five-minute rate-limit windows pass.
const LONGEST_WAIT: Duration = Duration::from_secs(310);

/// What one request has used of its retries.
#[derive(Default)]
pub(crate) struct Retries {
    made: u32,
    waited: Duration,
}

impl Retries {
    /// Waits until it is time to try again, or explains why that is of no use.
    pub fn wait(&mut self, hub: &Hub, subject: Subject, failure: Failure) -> Result<()> {
        let backoff = hub.settings.backoff * (1 << self.made);
        let retry = match &failure {
            Failure::Refused(refusal) => match refusal.status.as_u16() {
                408 | 429 | 500 | 502..=599 => {
                    Some((refusal.reason(), refusal.wait.unwrap_or(backoff)))
                }
                _ => None,
            },
            // An endpoint that has never answered is more likely wrong than briefly away.
            Failure::Unreachable { .. }
                if self.made > 0 && !hub.reached.load(Ordering::Relaxed) =>
            {
                None
            }
            Failure::Unreachable { cause, .. } | Failure::Interrupted(cause) => {
                Some((cause.clone(), backoff))
            }
            Failure::Final(_) => None,
        };
        let (reason, wait) = retry
            .filter(|(_, wait)| self.made < MOST_RETRIES && *wait <= LONGEST_WAIT - self.waited)
            .ok_or_else(|| hub.explain(failure, subject))?;
        hub.progress.retrying(&hub.redact(&reason), wait);
        thread::sleep(wait);
        self.made += 1;
        self.waited += wait;
        Ok(())
    }
}

impl Hub {
    /// Repeats `attempt` while it fails in ways that may pass.
    pub(crate) fn persist<T>(
        &self,
        subject: Subject,
        mut attempt: impl FnMut() -> std::result::Result<T, Failure>,
    ) -> Result<T> {
        let mut retries = Retries::default();
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(failure) => retries.wait(self, subject, failure)?,
            }
        }
    }
}
