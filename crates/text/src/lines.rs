//! Lines of text from a file or a stream, whatever its compression and line ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::mem;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;

use crate::{Error, Result};

/// The longest line that is read, in bytes.
pub const LONGEST_LINE: usize = 1 << 20;

const GZIP: &[u8] = b"\x1f\x8b";
const XZ: &[u8] = b"\xfd7zXZ\0";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const UTF8: &[u8] = b"\xef\xbb\xbf";
const UTF16_LITTLE: &[u8] = b"\xff\xfe";
const UTF16_BIG: &[u8] = b"\xfe\xff";

type Stream = Box<dyn BufRead + Send>;

/// Every line of a file, without its line end.
pub fn read_lines(path: &Path) -> Result<Vec<String>> {
    Lines::open(path)?.collect()
}

/// A file's name without the extension of its compression.
pub fn plain_name(path: &Path) -> &str {
    let compressed = path
        .extension()
        .is_some_and(|extension| ["gz", "xz", "zst", "zstd"].iter().any(|e| extension == *e));
    let name = if compressed {
        path.file_stem()
    } else {
        path.file_name()
    };
    name.and_then(|name| name.to_str()).unwrap_or_default()
}

/// Yields each line as soon as it has arrived, and ends after its first error.
pub struct Lines {
    stream: Stream,
    name: String,
    /// The number of the line being read, from 1.
    line: usize,
    line_end: u8,
    failed: bool,
}

impl Lines {
    /// `name` stands for the stream in messages. Nothing is read until the first line is asked for.
    pub fn new(reader: impl Read + Send + 'static, name: &str) -> Self {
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

    fn take_stream(&mut self) -> Stream {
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
        self.stream = as_utf8(decompressed(self.take_stream())?)?;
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

impl Iterator for Lines {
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

/// The bytes of a stream, which may be compressed with gzip, xz or zstd.
pub fn decompressed(mut stream: Stream) -> io::Result<Stream> {
    let head = read_signature(&mut stream, &[GZIP, XZ, ZSTD])?;
    let stream = put_back(head.clone(), stream);
    Ok(match head.as_slice() {
        GZIP => buffered(MultiGzDecoder::new(stream)),
        XZ => buffered(XzReader::new(stream, true)),
        ZSTD => buffered(zstd::Decoder::with_buffer(stream)?),
        _ => stream,
    })
}

fn as_utf8(mut stream: Stream) -> io::Result<Stream> {
    let head = read_signature(&mut stream, &[UTF8, UTF16_LITTLE, UTF16_BIG])?;
    Ok(match head.as_slice() {
        UTF8 => stream,
        UTF16_LITTLE | UTF16_BIG => buffered(DecodeReaderBytes::new(put_back(head, stream))),
        _ => put_back(head, stream),
    })
}

/// Reads only while a signature may still follow: a fixed count would wait on a short first line.
fn read_signature(stream: &mut Stream, signatures: &[&[u8]]) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let continues = |head: &[u8], whole: &[u8]| whole.len() > head.len() && whole.starts_with(head);
    while signatures.iter().any(|whole| continues(&head, whole)) {
        if stream.take(1).read_to_end(&mut head)? == 0 {
            break;
        }
    }
    Ok(head)
}

fn put_back(bytes: Vec<u8>, stream: Stream) -> Stream {
    Box::new(Cursor::new(bytes).chain(stream))
}

fn buffered(reader: impl Read + Send + 'static) -> Stream {
    Box::new(BufReader::with_capacity(1 << 16, reader))
}
