//! A dictionary file, read once: its lines are counted and hashed as they pass.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use blocks_text::{Lines, Stream, decompressed, plain_name};
use sha2::{Digest, Sha256};

use crate::{Error, Fault, Result};

/// In bytes, decompressed.
pub const LARGEST_FILE: usize = 1 << 30;
/// The lines that a format is recognised by.
const HEAD: usize = 200;

pub type Hash = [u8; 32];

pub fn cannot_open(path: &Path, cause: io::Error) -> Error {
    let path = path.to_owned();
    blocks_text::Error::Open { path, cause }.into()
}

/// A file's decompressed bytes, of which the first are known.
pub struct Opened<'a> {
    path: &'a Path,
    pub signature: Vec<u8>,
    rest: Stream<'static>,
}

impl<'a> Opened<'a> {
    pub fn new(path: &'a Path) -> Result<Self> {
        let open = || {
            let mut rest = decompressed(Box::new(BufReader::new(File::open(path)?)))?;
            let mut signature = Vec::new();
            (&mut rest).take(4).read_to_end(&mut signature)?;
            Ok(Self {
                path,
                signature,
                rest,
            })
        };
        open().map_err(|cause| cannot_open(path, cause))
    }

    pub fn into_bytes(self) -> Result<(Vec<u8>, Hash)> {
        let mut bytes = self.signature;
        let read = self.rest.take(LARGEST_FILE as u64).read_to_end(&mut bytes);
        read.map_err(|cause| cannot_open(self.path, cause))?;
        if bytes.len() > LARGEST_FILE {
            return Err(Error::TooLarge(self.path.to_owned()));
        }
        let hash = Sha256::digest(&bytes).into();
        Ok((bytes, hash))
    }

    pub fn into_text(self) -> Result<Input> {
        let stream = Cursor::new(self.signature).chain(self.rest);
        let mut lines = Lines::new(stream, &self.path.display().to_string());
        Ok(Input {
            path: self.path.to_owned(),
            head: (&mut lines)
                .take(HEAD)
                .collect::<blocks_text::Result<_>>()?,
            lines,
            line: 0,
            size: 0,
            hasher: Sha256::new(),
        })
    }
}

pub struct Input {
    pub path: PathBuf,
    head: VecDeque<String>,
    lines: Lines<'static>,
    /// The number of the line read last.
    pub line: usize,
    /// The bytes read so far, with one for each line end.
    pub size: usize,
    hasher: Sha256,
}

impl Input {
    /// The file's name in lower case, without the extension of its compression.
    pub fn name(&self) -> String {
        plain_name(&self.path).to_lowercase()
    }

    /// The first lines, if none has been read yet.
    pub fn head(&self) -> impl Iterator<Item = &str> {
        self.head.iter().map(String::as_str)
    }

    /// The first lines that are neither blank nor comments.
    pub fn first_entries(&self) -> impl Iterator<Item = &str> {
        self.head().filter(|line| is_entry(line))
    }

    pub fn next_line(&mut self) -> Result<Option<String>> {
        let line = self.head.pop_front().map(Ok).or_else(|| self.lines.next());
        let Some(line) = line.transpose()? else {
            return Ok(None);
        };
        self.line += 1;
        self.size += line.len() + 1;
        if self.size > LARGEST_FILE {
            return Err(Error::TooLarge(self.path.clone()));
        }
        self.hasher.update(&line);
        self.hasher.update("\n");
        Ok(Some(line))
    }

    /// The next line that is neither blank nor a comment.
    pub fn next_entry(&mut self) -> Result<Option<String>> {
        loop {
            match self.next_line()? {
                Some(line) if !is_entry(&line) => {}
                line => return Ok(line),
            }
        }
    }

    /// An error in the line read last.
    pub fn error(&self, fault: Fault) -> Error {
        self.error_at(self.line, fault)
    }

    pub fn not_a_line_of(&self, format: &'static str, example: &'static str) -> Error {
        self.error(Fault::NotOfFormat { format, example })
    }

    pub fn error_at(&self, line: usize, fault: Fault) -> Error {
        let path = self.path.clone();
        Error::Line { path, line, fault }
    }

    pub fn hash(self) -> Hash {
        self.hasher.finalize().into()
    }
}

fn is_entry(line: &str) -> bool {
    line.trim_start().starts_with(|first| first != '#')
}

/// Hands a parser one line at a time, so that the input's line number stays the parser's.
pub struct Feed<'a> {
    input: &'a mut Input,
    line: Cursor<String>,
    /// What ended the input early. The parser sees only the end.
    pub failure: Option<Error>,
    has_ended: bool,
}

impl<'a> Feed<'a> {
    pub fn new(input: &'a mut Input) -> Self {
        Self {
            input,
            line: Cursor::default(),
            failure: None,
            has_ended: false,
        }
    }
}

impl BufRead for Feed<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.line.fill_buf()?.is_empty() && !self.has_ended {
            match self.input.next_line() {
                Ok(Some(line)) => self.line = Cursor::new(line + "\n"),
                end => (self.has_ended, self.failure) = (true, end.err()),
            }
        }
        self.line.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.line.consume(amount);
    }
}

impl Read for Feed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.line.read(buffer)
    }
}
