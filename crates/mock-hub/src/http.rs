//! Just enough HTTP/1.1, one request a connection, on a bare socket that faults can cut anywhere.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

pub struct Incoming {
    pub method: String,
    /// The path and the query, as sent.
    pub target: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Incoming {
    pub fn read(stream: &TcpStream) -> Option<Self> {
        let mut stream = BufReader::new(stream);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            stream
                .read_until(b'\n', &mut head)
                .ok()
                .filter(|&n| n > 0)?;
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).ok()?;
        let text = |header: &httparse::Header| String::from_utf8_lossy(header.value).into_owned();
        let headers = parsed.headers.iter();
        let mut request = Self {
            method: parsed.method?.into(),
            target: parsed.path?.into(),
            headers: headers.map(|h| (h.name.to_lowercase(), text(h))).collect(),
            body: Vec::new(),
        };
        let length = request.header("content-length").unwrap_or("0");
        let length = length.parse().ok()?;
        let received = stream.take(length).read_to_end(&mut request.body).ok()?;
        (received as u64 == length).then_some(request)
    }

    pub fn header(&self, lower_case: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(name, _)| name == lower_case);
        found.map(|(_, value)| &**value)
    }

    pub fn token(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// The parts of the path, unescaped.
    pub fn segments(&self) -> Vec<String> {
        let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        self.path().split('/').skip(1).map(decode).collect()
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        let mut pairs = self.target.split_once('?')?.1.split('&');
        pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The bytes that a `Range` header asks for, of something `size` bytes long.
    pub fn range(&self, size: usize) -> Result<Option<Range<usize>>, Reply> {
        let range = self.header("range").and_then(|range| {
            let (first, last) = range.strip_prefix("bytes=")?.split_once('-')?;
            let last = last.parse().unwrap_or(size);
            Some(first.parse().ok()?..size.min(last.saturating_add(1)))
        });
        match range {
            Some(range) if range.is_empty() => Err(Reply::error(416, "Range not satisfiable")),
            range => Ok(range),
        }
    }
}

pub struct Reply {
    pub status: u16,
    headers: String,
    pub body: Arc<[u8]>,
    /// Whether the body is a file, of which a part may be asked for.
    pub is_file: bool,
}

/// Both sides are sent to the client; `Err` lets `?` leave a handler early.
pub type Outcome = Result<Reply, Reply>;

impl Reply {
    pub fn new(status: u16, body: impl Into<Arc<[u8]>>) -> Self {
        Self {
            status,
            headers: String::new(),
            body: body.into(),
            is_file: false,
        }
    }

    pub fn json(value: Value) -> Self {
        Self::new(200, value.to_string().into_bytes()).with("Content-Type", "application/json")
    }

    pub fn file(bytes: &Arc<[u8]>) -> Self {
        let mut reply = Self::new(200, bytes.clone()).with("Accept-Ranges", "bytes");
        reply.is_file = true;
        reply
    }

    pub fn redirect(status: u16, location: impl Display) -> Self {
        Self::new(status, []).with("Location", location)
    }

    pub fn error(status: u16, message: &str) -> Self {
        let reply = Self::json(json!({ "error": message })).with("X-Error-Message", message);
        Self { status, ..reply }
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// Announces a body of `length` bytes, and sends only the `sent` part.
    pub fn write(&self, mut to: &TcpStream, length: usize, sent: Range<usize>) -> io::Result<()> {
        let Self {
            status, headers, ..
        } = self;
        let head = format!(
            "HTTP/1.1 {status} \r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
        );
        to.write_all(head.as_bytes())?;
        to.write_all(&self.body[sent])
    }
}
