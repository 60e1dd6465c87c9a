//! The ratio of BDLM's three objectives.

use std::str::FromStr;

use blocks_text::Random;
use rand::seq::IndexedRandom;

use super::markers::Task;

/// The shares of RLM, IPLM and MLM. Only their ratio matters.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mix([f64; 3]);

impl Default for Mix {
    fn default() -> Self {
        Self([0.55, 0.30, 0.15])
    }
}

impl Mix {
    pub fn shares(self) -> [f64; 3] {
        self.0
    }

    pub(super) fn draw(self, random: &mut Random) -> Task {
        let tasks = [0, 1, 2].choose_weighted(random, |&at| self.0[at]);
        [Task::Rlm, Task::Iplm, Task::Mlm][*tasks.expect("a share is positive")]
    }
}

impl FromStr for Mix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = |text: &str| {
            text.trim()
                .parse()
                .ok()
                .filter(|it| (0.0..=1e9).contains(it))
        };
        let shares: Option<Vec<f64>> = text.split([',', ':']).map(share).collect();
        let shares = shares.and_then(|shares| <[f64; 3]>::try_from(shares).ok());
        (shares
            .filter(|shares| shares.iter().sum::<f64>() > 0.0)
            .map(Self))
        .ok_or("give the shares of RLM, IPLM and MLM, not all zero, as in `55,30,15`")
    }
}
