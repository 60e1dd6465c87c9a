//! A file into the cache, whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use reqwest::StatusCode;
use reqwest::blocking::Client;
use reqwest::header::RANGE;

use crate::{Error, Progress, Result, request_error};

/// How often in a row a transfer may break without getting any further.
const MOST_TRIES: usize = 3;

pub fn download(client: &Client, url: &str, path: &Path, progress: &dyn Progress) -> Result<()> {
    let dir = path.parent().unwrap_or(path);
    let cannot_write = |cause| Error::Cache {
        dir: dir.to_owned(),
        cause,
    };
    let mut file = fs::create_dir_all(dir)
        .and_then(|()| tempfile::NamedTempFile::new_in(dir))
        .map_err(cannot_write)?;
    let (mut tries, mut furthest) = (0, 0);
    while let Err(broken) =
        attempt(client, url, file.as_file_mut(), progress).map_err(cannot_write)?
    {
        let reached = file.stream_position().map_err(cannot_write)?;
        (tries, furthest) = if reached > furthest {
            (1, reached)
        } else {
            (tries + 1, furthest)
        };
        if tries == MOST_TRIES {
            return Err(broken);
        }
    }
    // A hotel's login page comes with status 200 too.
    let mut signature = [0; 2];
    let has_signature = file
        .rewind()
        .and_then(|()| file.read_exact(&mut signature))
        .is_ok();
    if !(has_signature && [b"PK", b"\x1f\x8b"].contains(&&signature)) {
        return Err(Error::Request {
            url: url.to_owned(),
            cause: "what came is neither zip nor gzip".to_owned(),
        });
    }
    file.as_file().sync_all().map_err(cannot_write)?;
    file.persist(path)
        .map(drop)
        .map_err(|error| cannot_write(error.error))
}

/// Goes on from the end of `file`. The outer error is the disk's, and the inner one the network's.
fn attempt(
    client: &Client,
    url: &str,
    file: &mut File,
    progress: &dyn Progress,
) -> io::Result<Result<()>> {
    let (mut done, mut request) = (file.stream_position()?, client.get(url));
    if done > 0 {
        request = request.header(RANGE, format!("bytes={done}-"));
    }
    let mut response = match request
        .send()
        .and_then(|response| response.error_for_status())
    {
        Ok(response) => response,
        Err(error) => return Ok(Err(request_error(url, &error.without_url()))),
    };
    if response.status() != StatusCode::PARTIAL_CONTENT {
        file.set_len(0)?;
        done = file.seek(io::SeekFrom::Start(0))?;
    }
    let (total, mut buffer) = (
        done + response.content_length().unwrap_or(0),
        vec![0; 1 << 16],
    );
    loop {
        match response.read(&mut buffer) {
            Ok(0) => return Ok(Ok(())),
            Ok(read) => {
                file.write_all(&buffer[..read])?;
                done += read as u64;
                progress.update(url.rsplit('/').next().unwrap_or(url), done, total);
            }
            Err(error) => return Ok(Err(request_error(url, &error))),
        }
    }
}
