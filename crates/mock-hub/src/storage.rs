//! The server for large files: signed downloads, basic LFS uploads, and version 1 of Xet's API.
//!
//! A Xet client cuts files into chunks and sends them packed in xorbs. A shard then says which
//! chunks make up each file. Clients turn to these routes when newer ones answer 404.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use xet_core_structures::merklehash::{MerkleHash, compute_data_hash, file_hash, xorb_hash};
use xet_core_structures::metadata_shard::streaming_shard::MDBMinimalShard;
use xet_core_structures::xorb_object::deserialize_chunk;

use crate::SIGNATURE;
use crate::api::{items, no_route, text};
use crate::http::{Incoming, Outcome, Reply};
use crate::repo::Blob;

const READ_GRANT: &str = "xet-read";
const WRITE_GRANT: &str = "xet-write";

#[derive(Clone)]
struct Chunk {
    xorb: String,
    index: usize,
    /// Where it lies, compressed, in its xorb.
    packed: Range<usize>,
    hash: MerkleHash,
    size: usize,
}

#[derive(Default)]
pub struct Storage {
    url: String,
    /// By SHA-256.
    large_files: HashMap<String, Blob>,
    xorbs: HashMap<String, (Arc<[u8]>, Vec<Chunk>)>,
    /// The chunks of each file, by its Xet hash.
    recipes: HashMap<String, Vec<Chunk>>,
}

fn hashes(chunks: &[Chunk]) -> Vec<(MerkleHash, u64)> {
    chunks.iter().map(|c| (c.hash, c.size as u64)).collect()
}

fn now() -> Duration {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
}

impl Storage {
    pub fn new(origin: &str) -> Self {
        // Xet clients remember on disk what they sent to a URL, and ports are used again.
        Self {
            url: format!("{origin}/{}", now().as_nanos()),
            ..Self::default()
        }
    }

    pub fn issued(token: &str) -> bool {
        [READ_GRANT, WRITE_GRANT].contains(&token)
    }

    /// A token for Xet. hf-hub reads it from the body, and Python from the headers.
    pub fn grant(&self, to_write: bool) -> Reply {
        let token = if to_write { WRITE_GRANT } else { READ_GRANT };
        let expiry = now().as_secs() + 3600;
        Reply::json(json!({ "casUrl": self.url, "accessToken": token, "exp": expiry }))
            .with("X-Xet-Cas-Url", &self.url)
            .with("X-Xet-Access-Token", token)
            .with("X-Xet-Token-Expiration", expiry)
    }

    pub fn large_file(&self, sha256: &str) -> Option<&Blob> {
        self.large_files.get(sha256)
    }

    /// A signed URL of `blob`. It ends in `path`, so that faults can be aimed by file name.
    pub fn offer(&mut self, blob: &Blob, path: &str) -> String {
        let stored = self.large_files.entry(blob.etag().into());
        stored.or_insert_with(|| blob.clone());
        self.signed(&format!("lfs/{}{path}", blob.etag()))
    }

    fn signed(&self, route: &str) -> String {
        format!("{}/{route}?Signature={SIGNATURE}", self.url)
    }

    /// The answer of Git LFS's batch API: Xet for a client that offers it.
    pub fn batch(&self, request: &Value) -> Reply {
        let by_xet = items(&request["transfers"]).any(|transfer| transfer == "xet");
        let objects = items(&request["objects"]).map(|object| {
            let (oid, mut object) = (text(&object["oid"]), object.clone());
            if !self.large_files.contains_key(oid) {
                let href = self.signed(&format!("lfs/{oid}"));
                object["actions"] = json!({ "upload": { "href": href } });
            }
            object
        });
        let transfer = if by_xet { "xet" } else { "basic" };
        Reply::json(json!({ "transfer": transfer, "objects": objects.collect::<Value>() }))
    }

    pub fn handle(&mut self, request: &Incoming) -> Outcome {
        let segments = request.segments();
        let route: Vec<&str> = segments.iter().skip(1).map(|part| &**part).collect();
        let is_allowed = match (&*request.method, route.first()) {
            ("GET", Some(&"v1" | &"v2")) => request.token().is_some_and(Self::issued),
            ("POST", _) => request.token() == Some(WRITE_GRANT),
            _ => request.query("Signature") == Some(SIGNATURE),
        };
        if !is_allowed {
            return Err(Reply::error(403, "Access denied"));
        }
        let invalid = || Reply::error(400, "The content does not match its hash");
        match (&*request.method, &route[..]) {
            ("GET" | "HEAD", ["lfs", sha256, ..]) => Ok(Reply::file(
                &self.large_file(sha256).ok_or_else(no_route)?.bytes,
            )),
            ("PUT", ["lfs", sha256]) => {
                let blob = Some(Blob::new(request.body[..].into(), true));
                let blob = blob
                    .filter(|blob| blob.etag() == *sha256)
                    .ok_or_else(invalid)?;
                self.large_files.insert(blob.etag().into(), blob);
                Ok(Reply::new(200, []))
            }
            ("GET", ["xorb", hash]) => {
                Ok(Reply::file(&self.xorbs.get(*hash).ok_or_else(no_route)?.0))
            }
            ("POST", ["v1", "xorbs", "default", hash]) => {
                self.add_xorb(hash, &request.body).ok_or_else(invalid)
            }
            ("POST", ["v1", "shards"]) => self.add_shard(&request.body).ok_or_else(invalid),
            ("GET", ["v1", "reconstructions", hash]) => self.reconstruction(request, hash),
            _ => Err(no_route()),
        }
    }

    fn add_xorb(&mut self, hash: &str, bytes: &[u8]) -> Option<Reply> {
        let (mut chunks, mut rest) = (Vec::new(), bytes);
        while !rest.is_empty() {
            let start = bytes.len() - rest.len();
            let (data, ..) = deserialize_chunk(&mut rest).ok()?;
            chunks.push(Chunk {
                xorb: hash.into(),
                index: chunks.len(),
                packed: start..bytes.len() - rest.len(),
                hash: compute_data_hash(&data),
                size: data.len(),
            });
        }
        (xorb_hash(&hashes(&chunks)).hex() == hash).then(|| {
            let old = self.xorbs.insert(hash.into(), (bytes.into(), chunks));
            Reply::json(json!({ "was_inserted": old.is_none() }))
        })
    }

    /// Puts each file of a shard together, so that a commit can name it by its SHA-256.
    fn add_shard(&mut self, mut bytes: &[u8]) -> Option<Reply> {
        let shard = MDBMinimalShard::from_reader(&mut bytes, true, true).ok()?;
        for file in (0..shard.num_files()).filter_map(|index| shard.file(index)) {
            let (mut recipe, mut content) = (Vec::new(), Vec::new());
            for run in (0..file.num_entries()).map(|index| file.entry(index)) {
                let (xorb, chunks) = self.xorbs.get(&run.xorb_hash.hex())?;
                let indices = run.chunk_index_start as usize..run.chunk_index_end as usize;
                for chunk in chunks.get(indices)? {
                    content.extend(deserialize_chunk(&mut &xorb[chunk.packed.clone()]).ok()?.0);
                    recipe.push(chunk.clone());
                }
            }
            if file_hash(&hashes(&recipe)) != file.file_hash() {
                return None;
            }
            let mut blob = Blob::new(content.into(), true);
            blob.xet_hash = Some(file.file_hash().hex());
            self.recipes.insert(file.file_hash().hex(), recipe);
            self.large_files.insert(blob.etag().into(), blob);
        }
        Some(Reply::json(json!({ "result": 1 })))
    }

    /// Tells a client which parts of which xorbs hold a file, or a range of it.
    fn reconstruction(&self, request: &Incoming, hash: &str) -> Outcome {
        let recipe = self.recipes.get(hash).ok_or_else(no_route)?;
        let size = recipe.iter().map(|chunk| chunk.size).sum();
        let wanted = request.range(size)?.unwrap_or(0..size);
        let (mut chunks, mut start, mut skip) = (Vec::new(), 0, None);
        for chunk in recipe {
            if start < wanted.end && start + chunk.size > wanted.start {
                skip.get_or_insert_with(|| wanted.start - start);
                chunks.push(chunk);
            }
            start += chunk.size;
        }
        let (mut terms, mut sources) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for run in chunks.chunk_by(|a, b| a.xorb == b.xorb && a.index + 1 == b.index) {
            let (first, last) = (run[0], run[run.len() - 1]);
            let range = json!({ "start": first.index, "end": last.index + 1 });
            let size: usize = run.iter().map(|chunk| chunk.size).sum();
            terms.push(json!({ "hash": first.xorb, "unpacked_length": size, "range": range }));
            sources.entry(&first.xorb).or_default().push(json!({
                "range": range,
                "url": self.signed(&format!("xorb/{}", first.xorb)),
                "url_range": { "start": first.packed.start, "end": last.packed.end - 1 },
            }));
        }
        Ok(Reply::json(
            json!({ "offset_into_first_range": skip, "terms": terms, "fetch_info": sources }),
        ))
    }
}
