//! From a file's bytes to UTF-8, whatever their compression and byte-order mark.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{Decoder, DecoderResult, UTF_16BE, UTF_16LE};
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;

/// Text compresses to a third, and XML to a twentieth.
const MOST_EXPANSION: u64 = 200;
/// In bytes: what any file may expand to, however small it is.
const FREE_EXPANSION: u64 = 4 << 20;
/// Twice what `xz -9` needs. zstd has such a limit of its own.
const LARGEST_XZ_WINDOW_KIB: u32 = 132 << 10;

const GZIP: &[u8] = b"\x1f\x8b";
const XZ: &[u8] = b"\xfd7zXZ\0";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const UTF8: &[u8] = b"\xef\xbb\xbf";
const UTF16_LITTLE: &[u8] = b"\xff\xfe";
const UTF16_BIG: &[u8] = b"\xfe\xff";

pub type Stream<'a> = Box<dyn BufRead + Send + 'a>;

/// Refuses `compressed` bytes that stand for more than any text would.
pub fn check_expansion(compressed: u64, expanded: u64) -> io::Result<()> {
    if expanded.saturating_sub(FREE_EXPANSION) <= compressed.saturating_mul(MOST_EXPANSION) {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "it expands to over {MOST_EXPANSION} times its size, which text does not\nhint: if it is text, decompress it yourself"
    )))
}

/// The bytes of a stream, which may be compressed with gzip, xz or zstd.
pub fn decompressed(mut stream: Stream) -> io::Result<Stream> {
    let head = read_signature(&mut stream, &[GZIP, XZ, ZSTD])?;
    let (stream, compressed) = (put_back(head.clone(), stream), Arc::<AtomicU64>::default());
    let counted = |stream| {
        let compressed = compressed.clone();
        // A small buffer keeps the count close to what the decoder has used.
        BufReader::with_capacity(
            4096,
            Counted::new(stream, move |bytes| {
                compressed.store(bytes, Ordering::Relaxed);
                Ok(())
            }),
        )
    };
    let decoder: Box<dyn Read + Send> = match head.as_slice() {
        GZIP => Box::new(MultiGzDecoder::new(counted(stream))),
        XZ => Box::new(XzReader::new_mem_limit(
            counted(stream),
            true,
            LARGEST_XZ_WINDOW_KIB,
        )),
        ZSTD => Box::new(zstd::Decoder::with_buffer(counted(stream))?),
        _ => return Ok(stream),
    };
    Ok(buffered(Counted::new(NamesWindow(decoder), move |bytes| {
        check_expansion(compressed.load(Ordering::Relaxed), bytes)
    })))
}

/// The text of a stream, in UTF-8 that has not been checked.
pub fn decoded(stream: Stream) -> io::Result<Stream> {
    let mut stream = decompressed(stream)?;
    let head = read_signature(&mut stream, &[UTF8, UTF16_LITTLE, UTF16_BIG])?;
    let encoding = match head.as_slice() {
        UTF8 => return Ok(stream),
        UTF16_LITTLE => UTF_16LE,
        UTF16_BIG => UTF_16BE,
        _ => return Ok(put_back(head, stream)),
    };
    let decoder = Some(encoding.new_decoder_without_bom_handling());
    Ok(buffered(Utf16 { stream, decoder }))
}

/// A decompressor whose refusal of a large window names the limit.
struct NamesWindow<R>(R);

impl<R: Read> Read for NamesWindow<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            // zstd's errors differ only in their text.
            if error.kind() == io::ErrorKind::OutOfMemory || error.to_string().contains("too much memory") {
                return io::Error::other(
                    "its compression window is over the limit of 128 MiB\nhint: decompress it yourself, with `xz -d` or `zstd -d --long=31`",
                );
            }
            error
        })
    }
}

/// Tells `on_read` how many bytes have been read in all.
struct Counted<R, F> {
    reader: R,
    bytes: u64,
    on_read: F,
}

impl<R, F: Fn(u64) -> io::Result<()>> Counted<R, F> {
    fn new(reader: R, on_read: F) -> Self {
        Self {
            reader,
            bytes: 0,
            on_read,
        }
    }
}

impl<R: Read, F: Fn(u64) -> io::Result<()>> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        self.bytes += read as u64;
        (self.on_read)(self.bytes).map(|()| read)
    }
}

/// Gives the text before a fault and then an error, where encoding_rs_io would give U+FFFD.
struct Utf16<'a> {
    stream: Stream<'a>,
    /// `None` after a fault.
    decoder: Option<Decoder>,
}

impl Read for Utf16<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let bytes = self.stream.fill_buf()?;
            let is_last = bytes.is_empty();
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, buffer, is_last);
            self.stream.consume(read);
            match result {
                DecoderResult::Malformed(..) => self.decoder = None,
                DecoderResult::InputEmpty if is_last => {
                    // One that has been told of the end must not be used again.
                    *decoder = UTF_16LE.new_decoder_without_bom_handling();
                    return Ok(written);
                }
                _ => {}
            }
            if written > 0 {
                return Ok(written);
            }
        }
        Err(io::Error::other(
            "it starts as UTF-16, and this is not UTF-16",
        ))
    }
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

pub fn put_back(bytes: Vec<u8>, stream: Stream) -> Stream {
    Box::new(Cursor::new(bytes).chain(stream))
}

pub fn buffered<'a>(reader: impl Read + Send + 'a) -> Stream<'a> {
    Box::new(BufReader::with_capacity(1 << 16, reader))
}
