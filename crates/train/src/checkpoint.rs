//! A run's whole state in one safetensors file, which is replaced at once or not at all.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use blocks_manifest::{WeightsFile, sync_folder};
use blocks_model::{TensorWriter, Transformer};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use crate::state::{Counters, State};
use crate::{Error, Result, Settings};

const FORMAT: u32 = 1;
/// The keys of the file's metadata.
const FORMAT_KEY: &str = "format";
const RUN_KEY: &str = "run";
/// The last tensor: the XXH3 of the run's metadata and of all the others, a byte to a value.
const CHECKSUM: &str = "checksum";

#[derive(Serialize, Deserialize)]
struct Header {
    counters: Counters,
    note: Value,
}

/// One whose tensors have not been read.
pub struct Checkpoint {
    path: PathBuf,
    file: WeightsFile,
    header: Header,
}

fn checksum(hasher: &Xxh3) -> [f32; 8] {
    hasher.digest().to_le_bytes().map(f32::from)
}

fn unusable(path: &Path, problem: impl ToString) -> Error {
    Error::Checkpoint {
        path: path.to_owned(),
        problem: problem.to_string(),
    }
}

impl Checkpoint {
    pub fn open(path: &Path) -> Result<Self> {
        let file = WeightsFile::open(path).map_err(|cause| match cause {
            blocks_manifest::Error::Weights { problem, .. } => unusable(path, problem),
            cause => unusable(path, cause),
        })?;
        let metadata = |key| file.metadata(key).map_or("", String::as_str);
        if metadata(FORMAT_KEY)
            .parse()
            .is_ok_and(|format: u32| format > FORMAT)
        {
            return Err(unusable(
                path,
                "a later release wrote it\nhint: upgrade blocks",
            ));
        }
        let header =
            serde_json::from_str(metadata(RUN_KEY)).map_err(|cause| unusable(path, cause))?;
        Ok(Self {
            path: path.to_owned(),
            file,
            header,
        })
    }

    /// What the caller stored with it.
    pub fn note(&self) -> &Value {
        &self.header.note
    }

    pub fn step(&self) -> u64 {
        self.header.counters.schedule.step
    }

    pub fn planned_steps(&self) -> u64 {
        self.header.counters.schedule.planned_steps
    }

    pub fn is_finished(&self) -> bool {
        self.header.counters.is_finished
    }

    /// What the run has taken so far.
    pub fn time(&self) -> Duration {
        self.header.counters.time
    }

    /// `model` has the shape, and `settings` are those, that it was saved with.
    pub(crate) fn load(
        mut self,
        model: &mut Transformer,
        settings: &Settings,
        ranks: usize,
    ) -> Result<State> {
        let (device, path) = (model.device().clone(), &self.path);
        let (mut state, mut hasher) = (
            State::new(self.header.counters, model, settings, ranks)?,
            Xxh3::new(),
        );
        hasher.update(self.file.metadata(RUN_KEY).map_or(&[], String::as_bytes));
        let mut read = |name: &str| {
            let mut values = Vec::new();
            let read = self.file.read_f32(name, |chunk| {
                values.extend(chunk);
                Ok::<_, blocks_manifest::Error>(())
            });
            read.map(|()| values).map_err(|cause| unusable(path, cause))
        };
        state.visit_tensors(model, |name, _, place| {
            let values = read(&name)?;
            hasher.update(bytemuck::cast_slice(&values));
            device
                .write(place, &values)
                .map_err(|cause| unusable(path, cause))
        })?;
        match read(CHECKSUM)? == checksum(&hasher) {
            true => Ok(state),
            false => Err(unusable(path, "it is damaged")),
        }
    }
}

/// Refuses weights that are not finite, so that the checkpoint before them stays.
pub(crate) fn save(
    path: &Path,
    state: &mut State,
    model: &mut Transformer,
    note: &Value,
) -> Result<()> {
    let draft = path.with_extension("part");
    let failed = |cause: io::Error| Error::Save {
        path: path.to_owned(),
        cause,
    };
    let (device, step) = (model.device().clone(), state.counters.schedule.step);
    let mut write = || {
        let mut shapes = VecDeque::new();
        state.visit_tensors(model, |name, spec, _| {
            shapes.push_back((name, spec.shape()));
            Ok(())
        })?;
        shapes.push_back((CHECKSUM.to_owned(), vec![size_of::<u64>()]));
        let header = Header {
            counters: state.counters.clone(),
            note: note.clone(),
        };
        let (header, mut hasher) = (
            serde_json::to_string(&header).expect("its keys are strings"),
            Xxh3::new(),
        );
        hasher.update(header.as_bytes());
        let metadata = [
            (FORMAT_KEY.to_owned(), FORMAT.to_string()),
            (RUN_KEY.to_owned(), header),
        ];
        let mut file = File::create(&draft)
            .and_then(|file| TensorWriter::new(file, metadata.into(), shapes))
            .map_err(failed)?;
        state.visit_tensors(model, |_, _, values| {
            let values = device.read(values.view())?;
            if !values
                .iter()
                .fold(true, |all, value| all & value.is_finite())
            {
                return Err(Error::Diverged { step });
            }
            hasher.update(bytemuck::cast_slice(&values));
            file.write(&values).map_err(failed)
        })?;
        (file.write(&checksum(&hasher)))
            .and_then(|()| file.finish()?.sync_all())
            .and_then(|()| fs::rename(&draft, path))
            .and_then(|()| sync_folder(path.parent().unwrap_or(path)))
            .map_err(failed)
    };
    // On a full disk, the draft is what fills it.
    write().inspect_err(|_| drop(fs::remove_file(&draft)))
}
