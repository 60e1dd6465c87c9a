//! Accepts connections, logs requests and injects faults.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{io, thread};

use crate::api;
use crate::http::{Incoming, Reply};
use crate::repo::Repo;
use crate::storage::Storage;

/// An entry in the log, made before the answer is sent.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As sent, without the query.
    pub path: String,
    /// Whether it went to the storage server, which is not the Hub's origin.
    pub to_storage: bool,
    /// Whether it carried a token, other than the short-lived one that Xet hands out.
    pub has_token: bool,
    pub range: Option<String>,
    /// The first MiB of what the client sent.
    pub body: Vec<u8>,
    pub bytes_served: usize,
}

/// The last four spoil only answers that carry a file's bytes, and let redirects pass.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers with this status and `Retry-After: 0`, so that a client's retries take no time.
    Status(u16),
    /// Answers with this status, these headers and this body.
    Answer(u16, Vec<(&'static str, &'static str)>, String),
    /// Redirects with this status to the same path at this endpoint; relatively if that is empty.
    Redirect(u16, String),
    /// Closes the connection without doing what was asked.
    HangUp,
    /// Does what was asked, then closes the connection without answering.
    LoseAnswer,
    /// Does nothing, and says nothing until the client gives up.
    Silence,
    /// Closes the connection after this many bytes.
    DropAfter(usize),
    /// Falls silent after this many bytes.
    StallAfter(usize),
    /// Flips a bit of the file's last byte.
    Corrupt,
    /// Sends the whole file where a part was asked for.
    IgnoreRange,
}

impl Fault {
    fn spoils_a_file(&self) -> bool {
        matches!(
            self,
            Self::DropAfter(_) | Self::StallAfter(_) | Self::Corrupt | Self::IgnoreRange
        )
    }
}

pub struct Injection {
    pub path: String,
    pub times: usize,
    pub fault: Fault,
}

#[derive(Default)]
pub struct State {
    pub repos: BTreeMap<String, Repo>,
    pub storage: Storage,
    pub faults: Vec<Injection>,
    pub log: Vec<Request>,
}

pub fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("no handler has panicked")
}

impl State {
    fn take_fault(&mut self, request: &Incoming, for_a_file: bool) -> Option<Fault> {
        let injection = self.faults.iter_mut().find(|injection| {
            injection.times > 0
                && injection.fault.spoils_a_file() == for_a_file
                && request.path().contains(&injection.path)
        })?;
        injection.times -= 1;
        Some(injection.fault.clone())
    }

    /// The reply, unless none is to be sent, and the fault that the request met.
    fn answer(&mut self, request: &Incoming, to_storage: bool) -> (Option<Reply>, Option<Fault>) {
        let fault = self.take_fault(request, false);
        let reply = match &fault {
            Some(Fault::HangUp | Fault::Silence) => return (None, fault),
            Some(Fault::Status(status)) => {
                Reply::error(*status, "Injected fault").with("Retry-After", 0)
            }
            Some(Fault::Answer(status, headers, body)) => (headers.iter())
                .fold(Reply::new(*status, body.as_bytes()), |r, h| {
                    r.with(h.0, h.1)
                }),
            Some(Fault::Redirect(status, endpoint)) => {
                Reply::redirect(*status, format!("{endpoint}{}", request.target))
            }
            _ if to_storage => self.storage.handle(request).unwrap_or_else(|error| error),
            _ => api::handle(self, request).unwrap_or_else(|error| error),
        };
        match fault {
            Some(Fault::LoseAnswer) => (None, fault),
            None if reply.is_file && request.method == "GET" => {
                (Some(reply), self.take_fault(request, true))
            }
            fault => (Some(reply), fault),
        }
    }
}

/// Narrows a file to the range asked for: the reply, and the start and length of the part to send.
fn narrow(request: &Incoming, mut reply: Reply, fault: Option<&Fault>) -> (Reply, usize, usize) {
    let size = reply.body.len();
    if let (Some(Fault::Corrupt), 1..) = (fault, size) {
        Arc::make_mut(&mut reply.body)[size - 1] ^= 1;
    }
    if !reply.is_file || matches!(fault, Some(Fault::IgnoreRange)) {
        return (reply, 0, size);
    }
    match request.range(size) {
        Ok(None) => (reply, 0, size),
        Ok(Some(part)) => {
            reply.status = 206;
            let range = format!("bytes {}-{}/{size}", part.start, part.end - 1);
            (reply.with("Content-Range", range), part.start, part.len())
        }
        Err(refusal) => narrow(request, refusal, None),
    }
}

fn serve(state: &Mutex<State>, mut stream: &TcpStream, to_storage: bool) -> io::Result<()> {
    let Some(request) = Incoming::read(stream) else {
        return Ok(());
    };
    stream.set_nodelay(true)?;
    let (reply, fault) = lock(state).answer(&request, to_storage);
    let reply = reply.map(|reply| narrow(&request, reply, fault.as_ref()));
    let length = reply.as_ref().map_or(0, |&(_, _, length)| length);
    let bytes_served = match fault {
        _ if request.method == "HEAD" => 0,
        Some(Fault::DropAfter(bytes) | Fault::StallAfter(bytes)) => bytes.min(length),
        _ => length,
    };
    lock(state).log.push(Request {
        method: request.method.clone(),
        path: request.path().into(),
        to_storage,
        has_token: request.token().is_some_and(|t| !Storage::issued(t)),
        range: request.header("range").map(Into::into),
        body: request.body[..request.body.len().min(1 << 20)].into(),
        bytes_served,
    });
    if let Some((reply, start, _)) = reply {
        reply.write(stream, length, start..start + bytes_served)?;
    }
    if let Some(Fault::Silence | Fault::StallAfter(_)) = fault {
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}

/// One origin, served until this is dropped.
pub struct Listener {
    pub url: String,
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Listener {
    pub fn start(state: &Arc<Mutex<State>>, is_storage: bool) -> Self {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let address = socket.local_addr().expect("a bound socket has an address");
        let stopped = Arc::new(AtomicBool::new(false));
        let (state, stop) = (state.clone(), stopped.clone());
        let thread = thread::spawn(move || {
            let streams = socket.incoming().flatten();
            for stream in streams.take_while(|_| !stop.load(Ordering::SeqCst)) {
                let state = state.clone();
                thread::spawn(move || serve(&state, &stream, is_storage));
            }
        });
        Self {
            url: format!("http://{address}"),
            address,
            stopped,
            thread: Some(thread),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // One more connection wakes the thread, which then closes the port.
        if let (Ok(_), Some(thread)) = (TcpStream::connect(self.address), self.thread.take()) {
            thread.join().ok();
        }
    }
}
