//! The Hub's own routes, for model repositories.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::http::{Incoming, Outcome, Reply};
use crate::repo::{Blob, Commit, Repo, is_large};
use crate::server::State;
use crate::storage::Storage;
use crate::{OWNER, READ_TOKEN, WRITE_TOKEN};

/// The real Hub's pages hold 1,000 entries.
const PAGE: usize = 50;

pub fn handle(state: &mut State, request: &Incoming) -> Outcome {
    if !matches!(request.token(), None | Some(READ_TOKEN | WRITE_TOKEN)) {
        return Err(Reply::error(
            401,
            "Invalid credentials in Authorization header",
        ));
    }
    let segments = request.segments();
    let segments: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
    let (owner, name, route) = match (&*request.method, &segments[..]) {
        ("GET", ["api", "whoami-v2"]) => return whoami(request),
        ("POST", ["api", "repos", "create"]) => return create(state, request),
        ("POST", ["api", "validate-yaml"]) => return validate_yaml(request),
        (_, ["api", "models", owner, name, route @ ..])
        | (_, ["api", "resolve-cache", "models", owner, name, route @ ..])
        | (_, [owner, name, route @ ..]) => (*owner, name.trim_end_matches(".git"), route),
        _ => return Err(no_route()),
    };
    let id = format!("{owner}/{name}");
    let is_owner = owner == OWNER && request.token().is_some();
    let visible = |repo: &&mut Repo| is_owner || !repo.private;
    let Some(repo) = state.repos.get_mut(&id).filter(visible) else {
        signed_in(request)?;
        return Err(Reply::error(404, "Repository not found").with("X-Error-Code", "RepoNotFound"));
    };
    if request.method == "POST" || route.first() == Some(&"xet-write-token") {
        may_write(request, owner)?;
    }
    let storage = &mut state.storage;
    match (&*request.method, route) {
        ("GET" | "HEAD", [revision, file @ ..]) if segments[1] == "resolve-cache" => {
            resolve(storage, request, &id, repo, revision, &file.join("/"))
        }
        ("GET" | "HEAD", ["resolve", revision, file @ ..]) => {
            resolve(storage, request, &id, repo, revision, &file.join("/"))
        }
        ("GET", []) => Ok(info(&id, repo, repo.head())),
        ("GET", ["revision", revision]) => Ok(info(&id, repo, repo.at(revision)?)),
        ("GET", ["tree", revision]) => Ok(tree(request, repo.at(revision)?)),
        ("GET", ["refs"]) => Ok(refs(repo)),
        ("GET", ["commits", "main"]) => Ok(log(repo)),
        ("GET", ["xet-read-token", _]) => Ok(storage.grant(false)),
        ("GET", ["xet-write-token", _]) => Ok(storage.grant(true)),
        ("POST", ["preupload", revision]) => Ok(preupload(request, repo.at(revision)?)),
        ("POST", ["info", "lfs", "objects", "batch"]) => Ok(storage.batch(&request.json())),
        ("POST", ["commit", "main"]) => commit(storage, request, &id, repo),
        ("POST", ["tag", revision]) => tag(request, repo, revision),
        _ => Err(no_route()),
    }
}

pub fn no_route() -> Reply {
    Reply::error(404, "Sorry, we can't find the page you are looking for.")
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn origin(request: &Incoming) -> String {
    format!("http://{}", request.header("host").unwrap_or_default())
}

fn signed_in(request: &Incoming) -> Result<&str, Reply> {
    let anonymous = || Reply::error(401, "Invalid username or password.");
    request.token().ok_or_else(anonymous)
}

fn may_write(request: &Incoming, owner: &str) -> Result<(), Reply> {
    match (signed_in(request)?, owner) {
        (WRITE_TOKEN, OWNER) => Ok(()),
        (WRITE_TOKEN, _) => Err(Reply::error(
            403,
            "You don't have the rights to this namespace",
        )),
        _ => Err(Reply::error(
            403,
            "You must use a write token to upload to a repository.",
        )),
    }
}

fn no_entry(message: &str) -> Reply {
    Reply::error(404, message).with("X-Error-Code", "EntryNotFound")
}

fn whoami(request: &Incoming) -> Outcome {
    let role = match signed_in(request)? {
        WRITE_TOKEN => "write",
        _ => "read",
    };
    let auth = json!({ "type": "access_token", "accessToken": { "role": role } });
    let user = json!({ "type": "user", "name": OWNER, "orgs": [], "auth": auth });
    Ok(Reply::json(user))
}

fn create(state: &mut State, request: &Incoming) -> Outcome {
    let body = request.json();
    let owner = body["organization"].as_str().unwrap_or(OWNER);
    may_write(request, owner)?;
    let id = format!("{owner}/{}", text(&body["name"]));
    let mut answer = json!({ "url": format!("{}/{id}", origin(request)), "name": id });
    if state.repos.contains_key(&id) {
        answer["error"] = "You already created this model repo".into();
        return Err(Reply::new(409, answer.to_string().into_bytes()));
    }
    let repo = state.repos.entry(id).or_insert_with(Repo::new);
    repo.private = body["private"] == true || body["visibility"] == "private";
    Ok(Reply::json(answer))
}

/// Checks only that a card's metadata block, if it has one, is closed.
fn validate_yaml(request: &Incoming) -> Outcome {
    let body = request.json();
    let metadata = text(&body["content"]).strip_prefix("---\n");
    if metadata.is_some_and(|rest| !rest.lines().any(|line| line == "---")) {
        let errors = json!({ "errors": [{ "message": "the metadata block is not closed" }] });
        return Err(Reply::new(400, errors.to_string().into_bytes()));
    }
    Ok(Reply::json(json!({ "errors": [], "warnings": [] })))
}

fn info(id: &str, repo: &Repo, commit: &Commit) -> Reply {
    let siblings = commit.files.keys().map(|path| json!({ "rfilename": path }));
    Reply::json(json!({
        "id": id,
        "sha": commit.id,
        "private": repo.private,
        "gated": if repo.gated { json!("manual") } else { json!(false) },
        "siblings": siblings.collect::<Value>(),
    }))
}

fn tree(request: &Incoming, commit: &Commit) -> Reply {
    let parents = commit.files.keys().flat_map(|path| {
        let slashes = path.match_indices('/');
        slashes.map(|(end, _)| &path[..end])
    });
    let folders = parents.collect::<BTreeSet<_>>().into_iter();
    let folders =
        folders.map(|path| json!({ "type": "directory", "oid": commit.id, "path": path }));
    let files = commit.files.iter().map(|(path, blob)| {
        let size = blob.bytes.len();
        let mut entry = json!({ "type": "file", "oid": blob.oid, "size": size, "path": path });
        if let Some(hash) = &blob.sha256 {
            entry["lfs"] = json!({ "oid": hash, "size": size, "pointerSize": blob.pointer_size });
        }
        if let Some(hash) = &blob.xet_hash {
            entry["xetHash"] = json!(hash);
        }
        entry
    });
    let recursive = matches!(request.query("recursive"), Some("true" | "True" | "1"));
    let start = request.query("cursor").and_then(|at| at.parse().ok());
    let start = start.unwrap_or(0);
    let mut entries = (folders.chain(files))
        .filter(|entry| recursive || !text(&entry["path"]).contains('/'))
        .skip(start);
    let page = Reply::json(entries.by_ref().take(PAGE).collect());
    if entries.next().is_none() {
        return page;
    }
    let (origin, path, cursor) = (origin(request), request.path(), start + PAGE);
    let next = format!("<{origin}{path}?recursive={recursive}&cursor={cursor}>; rel=\"next\"");
    page.with("Link", next)
}

fn refs(repo: &Repo) -> Reply {
    let entry = |kind: &str, name: &str, commit: &str| {
        let full_name = format!("refs/{kind}/{name}");
        json!({ "name": name, "ref": full_name, "targetCommit": commit })
    };
    let tags = repo.tags.iter().map(|(tag, id)| entry("tags", tag, id));
    Reply::json(json!({
        "branches": [entry("heads", "main", &repo.head().id)],
        "converts": [],
        "tags": tags.collect::<Value>(),
    }))
}

fn log(repo: &Repo) -> Reply {
    let commits = repo.commits.iter().rev().map(|commit| {
        json!({
            "id": commit.id,
            "title": commit.title,
            "message": "",
            "authors": [{ "user": OWNER }],
            "date": "2025-01-01T00:00:00.000Z",
        })
    });
    Reply::json(commits.collect())
}

/// Redirects a large file to the storage server, and a small one within the Hub.
fn resolve(
    storage: &mut Storage,
    request: &Incoming,
    id: &str,
    repo: &Repo,
    revision: &str,
    file: &str,
) -> Outcome {
    if repo.gated {
        let status = if request.token().is_some() { 403 } else { 401 };
        let refusal = Reply::error(status, &format!("Access to model {id} is restricted."));
        return Err(refusal.with("X-Error-Code", "GatedRepo"));
    }
    let commit = repo.at(revision)?;
    let missing = || no_entry("Entry not found").with("X-Repo-Commit", &commit.id);
    let blob = commit.files.get(file).ok_or_else(missing)?;
    let etag = format!("\"{}\"", blob.etag());
    let mut reply = if blob.sha256.is_some() {
        Reply::redirect(302, storage.offer(blob, request.path()))
            .with("X-Linked-Etag", etag)
            .with("X-Linked-Size", blob.bytes.len())
    } else if request.path().starts_with("/api/") {
        Reply::file(&blob.bytes).with("ETag", etag)
    } else {
        let path = request.path().replacen("/resolve/", "/", 1);
        Reply::redirect(307, format!("/api/resolve-cache/models{path}"))
    };
    if let Some(hash) = &blob.xet_hash {
        let route = format!(
            "{}/api/models/{id}/xet-read-token/{}",
            origin(request),
            commit.id
        );
        reply = reply
            .with("X-Xet-Hash", hash)
            .with("X-Xet-Refresh-Route", route);
    }
    Ok(reply.with("X-Repo-Commit", &commit.id))
}

fn preupload(request: &Incoming, commit: &Commit) -> Reply {
    let body = request.json();
    let files = items(&body["files"]).map(|file| {
        let (path, size) = (text(&file["path"]), file["size"].as_u64().unwrap_or(0));
        json!({
            "path": path,
            "uploadMode": if is_large(path, size as usize) { "lfs" } else { "regular" },
            "shouldIgnore": false,
            "oid": commit.files.get(path).map(Blob::etag),
        })
    });
    Reply::json(json!({ "files": files.collect::<Value>() }))
}

fn commit(storage: &Storage, request: &Incoming, id: &str, repo: &mut Repo) -> Outcome {
    let lines = serde_json::Deserializer::from_slice(&request.body).into_iter::<Value>();
    let lines: Vec<Value> = lines.map_while(Result::ok).collect();
    let Some((header, changes)) = lines.split_first().filter(|(h, _)| h["key"] == "header") else {
        return Err(Reply::error(400, "A commit starts with a header"));
    };
    let header = &header["value"];
    if !repo.head().id.starts_with(text(&header["parentCommit"])) {
        return Err(Reply::error(
            412,
            "A commit has happened since. Please refresh and try again.",
        ));
    }
    let mut files = repo.head().files.clone();
    for change in changes {
        apply(storage, &mut files, text(&change["key"]), &change["value"])?;
    }
    let hash = repo.commit(text(&header["summary"]), files);
    let url = format!("{}/{id}/commit/{hash}", origin(request));
    Ok(Reply::json(
        json!({ "success": true, "commitOid": hash, "commitUrl": url }),
    ))
}

fn apply(
    storage: &Storage,
    files: &mut BTreeMap<String, Blob>,
    kind: &str,
    change: &Value,
) -> Result<(), Reply> {
    let path = text(&change["path"]);
    let blob = match kind {
        "file" => (BASE64_STANDARD.decode(text(&change["content"])).ok())
            .filter(|bytes| !is_large(path, bytes.len()))
            .map(|bytes| Blob::new(bytes.into(), false))
            .ok_or("A file in a commit must be small and in base64"),
        "lfsFile" => (storage.large_file(text(&change["oid"])).cloned())
            .ok_or("An LFS pointer pointed to a file that does not exist"),
        "deletedFile" => {
            let missing = || no_entry("A file with this name doesn't exist");
            return files.remove(path).map(drop).ok_or_else(missing);
        }
        _ => Err("Unknown operation"),
    };
    files.insert(path.into(), blob.map_err(|why| Reply::error(400, why))?);
    Ok(())
}

fn tag(request: &Incoming, repo: &mut Repo, revision: &str) -> Outcome {
    let (body, commit) = (request.json(), repo.at(revision)?.id.clone());
    let name = text(&body["tag"]);
    if repo.tags.contains_key(name) {
        return Err(Reply::error(409, "Tag reference exists already"));
    }
    repo.tags.insert(name.into(), commit);
    Ok(Reply::json(json!({})))
}
