//! What passes between rank 0 and the others, tensors apart.

use blocks_model::{Blueprint, Loss};
use blocks_text::Batch;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Link;
use crate::evaluation::Wanted;
use crate::step::Share;
use crate::{Error, Result, Settings};

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Before the first run.
    Connect {
        release: String,
        /// `None` on CPUs.
        nccl_id: Option<Vec<u8>>,
    },
    /// The run's tensors follow.
    Begin {
        #[serde(with = "as_json")]
        blueprint: Box<Blueprint>,
        settings: Settings,
        steps_taken: u64,
    },
    Step {
        share: Share,
        rate: f32,
        step: u64,
    },
    /// Answered with the [`Report`] of the oldest step that has had none.
    Report,
    /// Answered with [`Measures`](crate::evaluation::Measures).
    Measure(Batch, Wanted),
    End,
    Leave,
}

pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    #[serde(with = "StoredLoss")]
    pub loss: Loss,
    pub is_to_stop: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Loss")]
pub(crate) struct StoredLoss {
    smoothed: f64,
    plain: f64,
    tokens: usize,
}

pub(super) fn send(link: &dyn Link, to: usize, message: &impl Serialize) {
    let bytes = postcard::to_vec(message).expect("every length is known");
    link.send(to, &bytes);
}

pub(super) fn receive<T: DeserializeOwned>(link: &dyn Link, from: usize) -> Result<T> {
    postcard::from_bytes(&link.receive(from)).map_err(|_| Error::OtherBuild { rank: from })
}

/// A manifest's tables leave keys out, which postcard cannot.
mod as_json {
    use serde::de::Error as _;
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(it: &Blueprint, to: S) -> Result<S::Ok, S::Error> {
        let json = serde_json::to_string(&(&it.encoder, it.intermediate, &it.decoder));
        json.expect("its keys are strings").serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Box<Blueprint>, D::Error> {
        let (encoder, intermediate, decoder) =
            serde_json::from_str(&String::deserialize(from)?).map_err(D::Error::custom)?;
        Ok(Box::new(Blueprint {
            encoder,
            intermediate,
            decoder,
        }))
    }
}
