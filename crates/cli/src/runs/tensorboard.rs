//! TensorBoard's event file: `Event` protocol buffers, each framed as a TFRecord.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crc_fast::{CrcAlgorithm, checksum};
use prost::Message;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    // Optional, so that a zero is written too.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

pub(super) struct Events(File);

impl Events {
    /// In place of any that the folder has.
    pub fn create(dir: &Path) -> io::Result<Self> {
        const PREFIX: &str = "events.out.tfevents";
        for entry in fs::read_dir(dir)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                fs::remove_file(entry.path())?;
            }
        }
        let name = format!("{PREFIX}.{}.blocks", now() as u64);
        let mut events = Self(File::create(dir.join(name))?);
        events.add(Event {
            file_version: Some("brain.Event:2".to_owned()),
            ..Event::default()
        })?;
        Ok(events)
    }

    pub fn add_scalars<'a>(
        &mut self,
        step: u64,
        scalars: impl Iterator<Item = (&'a str, f32)>,
    ) -> io::Result<()> {
        let values = scalars.map(|(tag, value)| Scalar {
            tag: tag.to_owned(),
            simple_value: Some(value),
        });
        self.add(Event {
            step: step as i64,
            summary: Some(Summary {
                values: values.collect(),
            }),
            ..Event::default()
        })
    }

    fn add(&mut self, event: Event) -> io::Result<()> {
        let data = Event {
            wall_time: now(),
            ..event
        }
        .encode_to_vec();
        let length = (data.len() as u64).to_le_bytes();
        let record = [&length[..], &masked_crc(&length), &data, &masked_crc(&data)];
        self.0.write_all(&record.concat())
    }
}

fn now() -> f64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.unwrap_or_default().as_secs_f64()
}

fn masked_crc(bytes: &[u8]) -> [u8; 4] {
    let crc = checksum(CrcAlgorithm::Crc32Iscsi, bytes) as u32;
    crc.rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}
