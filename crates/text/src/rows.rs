//! Rows of unequal length in one mapped file, so that they take none of the process's own memory.
//!
//! The file has the values end to end, padding to eight bytes, where each row ends, and the count
//! of rows. A saved one is followed by its XXH3.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{Pod, cast_slice};
use memmap2::{Mmap, MmapMut};
use tempfile::{NamedTempFile, SpooledData, SpooledTempFile};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

/// In bytes. Less is not worth a file.
pub const SMALLEST_ON_DISK: usize = 1 << 20;
const DRAFT: &str = "draft-";
const WORD: usize = size_of::<u64>();

/// Cheap to clone.
#[derive(Clone)]
pub struct Rows<T> {
    map: Arc<Mmap>,
    /// Of the map, without any checksum.
    length: usize,
    count: usize,
    values: PhantomData<T>,
}

#[allow(unsafe_code)]
fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: such a file has no name, or gets its name once it is whole. No byte is written twice.
    unsafe { Mmap::map(file) }
}

fn last_word(bytes: &[u8]) -> Option<(&[u8], u64)> {
    let (before, word) = bytes.split_last_chunk::<WORD>()?;
    Some((before, u64::from_ne_bytes(*word)))
}

impl<T: Pod> Rows<T> {
    fn new(map: Mmap, length: usize) -> Self {
        let (_, count) = last_word(&map[..length]).expect("the count was written");
        Self {
            map: Arc::new(map),
            length,
            count: count as usize,
            values: PhantomData,
        }
    }

    /// What [`RowWriter::saving`] wrote, unless it is missing or damaged.
    pub fn open(path: &Path) -> Option<Self> {
        let map = map(&File::open(path).ok()?).ok()?;
        let (content, checksum) = last_word(&map)?;
        let length = content.len();
        (length >= WORD && xxh3_64(content) == checksum).then(|| Self::new(map, length))
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The values in all the rows before this one.
    fn values_before(&self, row: usize) -> usize {
        let ends: &[u64] =
            cast_slice(&self.map[self.length - (self.count + 1) * WORD..self.length]);
        row.checked_sub(1).map_or(0, |before| ends[before] as usize)
    }

    /// All rows, end to end.
    pub fn values(&self) -> &[T] {
        cast_slice(&self.map[..self.values_before(self.count) * size_of::<T>()])
    }

    pub fn get(&self, row: usize) -> &[T] {
        let [start, end] = [row, row + 1].map(|row| self.values_before(row) * size_of::<T>());
        cast_slice(&self.map[start..end])
    }
}

enum Sink {
    Scratch(SpooledTempFile),
    /// With the name that it gets once it is whole.
    Saved(NamedTempFile, PathBuf),
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Scratch(file) => file.write(bytes),
            Self::Saved(file, _) => file.as_file().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink {
    fn map(self) -> io::Result<Mmap> {
        match self {
            Self::Scratch(file) => match file.into_inner() {
                SpooledData::OnDisk(file) => map(&file),
                SpooledData::InMemory(bytes) => {
                    let mut map = MmapMut::map_anon(bytes.get_ref().len())?;
                    map.copy_from_slice(bytes.get_ref());
                    map.make_read_only()
                }
            },
            Self::Saved(mut file, path) => {
                let content = map(file.as_file())?;
                file.write_all(&xxh3_64(&content).to_ne_bytes())?;
                file.persist(path)?.unlock().map(|()| content)
            }
        }
    }
}

pub struct RowWriter<T> {
    dir: PathBuf,
    file: BufWriter<Sink>,
    ends: BufWriter<SpooledTempFile>,
    values: u64,
    count: u32,
    of: PhantomData<T>,
}

impl<T: Pod> RowWriter<T> {
    /// What outgrows memory goes to a file in `dir` that has no name, and so is never left behind.
    pub fn new(dir: &Path) -> Self {
        Self::to(
            Sink::Scratch(SpooledTempFile::new_in(SMALLEST_ON_DISK, dir)),
            dir,
        )
    }

    /// The rows are also kept as `path`, all or nothing. The drafts of killed writers are removed.
    pub fn saving(path: &Path) -> Result<Self> {
        let dir = path.parent().unwrap_or(path);
        let create = || {
            fs::create_dir_all(dir)?;
            for entry in fs::read_dir(dir)?.flatten() {
                // A writer locks its draft before it writes.
                let is_abandoned = |file: File| {
                    file.metadata().is_ok_and(|it| it.len() > 0) && file.try_lock().is_ok()
                };
                if entry.file_name().to_string_lossy().starts_with(DRAFT)
                    && File::open(entry.path()).is_ok_and(is_abandoned)
                {
                    let _ = fs::remove_file(entry.path());
                }
            }
            let draft = NamedTempFile::with_prefix_in(DRAFT, dir)?;
            draft.as_file().lock().map(|()| draft)
        };
        let draft = create().map_err(|cause| Error::Scratch {
            dir: dir.to_owned(),
            cause,
        })?;
        Ok(Self::to(Sink::Saved(draft, path.to_owned()), dir))
    }

    fn to(sink: Sink, dir: &Path) -> Self {
        const BUFFER: usize = 1 << 18;
        Self {
            dir: dir.to_owned(),
            file: BufWriter::with_capacity(BUFFER, sink),
            ends: BufWriter::with_capacity(BUFFER, SpooledTempFile::new_in(SMALLEST_ON_DISK, dir)),
            values: 0,
            count: 0,
            of: PhantomData,
        }
    }

    /// Returns the row's number.
    pub fn push(&mut self, row: &[T]) -> Result<u32> {
        let number = self.count;
        let mut write = || {
            self.count = number
                .checked_add(1)
                .ok_or_else(|| io::Error::other("it has over 4 billion lines"))?;
            self.values += row.len() as u64;
            self.file.write_all(cast_slice(row))?;
            self.ends.write_all(&self.values.to_ne_bytes())
        };
        write().map_err(|cause| Error::Scratch {
            dir: self.dir.clone(),
            cause,
        })?;
        Ok(number)
    }

    pub fn finish(mut self) -> Result<Rows<T>> {
        let write = || {
            let bytes = self.values as usize * size_of::<T>();
            self.file
                .write_all(&[0; WORD][..bytes.next_multiple_of(WORD) - bytes])?;
            let mut ends = self.ends.into_inner()?;
            ends.rewind()?;
            io::copy(&mut ends, &mut self.file)?;
            self.file.write_all(&u64::from(self.count).to_ne_bytes())?;
            self.file.into_inner()?.map()
        };
        let map = write().map_err(|cause| Error::Scratch {
            dir: self.dir,
            cause,
        })?;
        let length = map.len();
        Ok(Rows::new(map, length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_survive_in_memory_on_disk_and_saved_and_damage_is_noticed() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("cache/rows");
        for count in [0, 5, 100_000] {
            let row = |number: u32| vec![number; number as usize % 7];
            let write = |mut writer: RowWriter<u32>| {
                (0..count)
                    .for_each(|number| assert_eq!(writer.push(&row(number)).unwrap(), number));
                writer.finish().unwrap()
            };
            let written = [
                RowWriter::new(dir.path()),
                RowWriter::saving(&path).unwrap(),
            ]
            .map(write);
            for rows in written.into_iter().chain([Rows::open(&path).unwrap()]) {
                assert_eq!(rows.count(), count as usize);
                assert!((0..count).all(|number| rows.get(number as usize) == row(number)));
            }
            let mut bytes = std::fs::read(&path).unwrap();
            bytes[0] ^= 1;
            std::fs::write(&path, bytes).unwrap();
            assert!(Rows::<u32>::open(&path).is_none());
        }
    }
}
