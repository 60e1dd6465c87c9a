//! Lines of text from a file or a stream, whatever its compression and line ends.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::mem;
use std::path::Path;

use crate::stream::{Stream, buffered, decoded, put_back};
use crate::{Error, Result};

/// The longest line that is read, in bytes.
pub const LONGEST_LINE: usize = 1 << 20;

/// Every line of a file, without its line end.
pub fn read_lines(path: &Path) -> Result<Vec<String>> {
    Lines::open(path)?.collect()
}

/// A file's name without the extension of its compression.
pub fn plain_name(path: &Path) -> &str {
    let compressed = path.extension().is_some_and(|extension| {
        ["gz", "xz", "zst", "zstd"]
            .iter()
            .any(|e| extension.eq_ignore_ascii_case(e))
    });
    let name = if compressed {
        path.file_stem()
    } else {
        path.file_name()
    };
    name.and_then(|name| name.to_str()).unwrap_or_default()
}

/// Yields each line as soon as it has arrived, and ends after its first error.
pub struct Lines<'a> {
    stream: Stream<'a>,
    name: String,
    /// The number of the line being read, from 1.
    line: usize,
    line_end: u8,
    failed: bool,
}

impl<'a> Lines<'a> {
    /// `name` stands for the stream in messages. Nothing is read until the first line is asked for.
    pub fn new(reader: impl Read + Send + 'a, name: &str) -> Self {
        Self {
            stream: buffered(reader),
            name: name.to_owned(),
            line: 0,
            line_end: b'\n',
            failed: false,
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::Open {
            path: path.to_owned(),
            cause,
        })?;
        Ok(Self::new(file, &path.display().to_string()))
    }

    fn take_stream(&mut self) -> Stream<'a> {
        mem::replace(&mut self.stream, Box::new(io::empty()))
    }

    /// The next line with its end, cut off a little past the limit.
    fn read_bytes(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut limited = (&mut self.stream).take((LONGEST_LINE + "\r\n".len()) as u64);
        limited.read_until(self.line_end, &mut bytes)?;
        Ok(bytes)
    }

    /// The first line also settles the compression, the encoding and the line end.
    fn read_first_bytes(&mut self) -> io::Result<Vec<u8>> {
        self.stream = decoded(self.take_stream())?;
        let bytes = self.read_bytes()?;
        if bytes.ends_with(b"\n") || !bytes.contains(&b'\r') {
            return Ok(bytes);
        }
        self.line_end = b'\r';
        self.stream = put_back(bytes, self.take_stream());
        self.read_bytes()
    }

    fn read_line(&mut self) -> Result<Option<String>> {
        self.line += 1;
        let bytes = match self.line {
            1 => self.read_first_bytes(),
            _ => self.read_bytes(),
        };
        let (name, line) = (|| self.name.clone(), self.line);
        let mut bytes = bytes.map_err(|cause| Error::Read {
            name: name(),
            line,
            cause,
        })?;
        if bytes.is_empty() {
            return Ok(None);
        }
        if self.line_end == b'\r' && bytes.contains(&b'\n') {
            // The file has line feeds after all, and the first came past the limit.
            return Err(Error::LineTooLong {
                name: name(),
                line: 1,
            });
        }
        bytes.pop_if(|byte| *byte == b'\n');
        bytes.pop_if(|byte| *byte == b'\r');
        if bytes.contains(&0) {
            return Err(Error::ZeroByte { name: name(), line });
        }
        if bytes.len() > LONGEST_LINE {
            return Err(Error::LineTooLong { name: name(), line });
        }
        let text = String::from_utf8(bytes).map_err(|error| Error::NotUtf8 {
            name: name(),
            line,
            byte: error.utf8_error().valid_up_to() + 1,
        })?;
        Ok(Some(text))
    }
}

impl Iterator for Lines<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let line = self.read_line();
        self.failed = line.is_err();
        line.transpose()
    }
}
