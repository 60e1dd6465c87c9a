//! SHA-256 of bytes, of files, and of a block's whole content.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use digest_io::IoWrapper;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Error, FileRecord, Manifest, Result, without_owner};

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Whether `text` is 64 lower-case hexadecimal digits, and so safe as a file name.
pub fn is_sha256(text: &str) -> bool {
    text.len() == 64
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl FileRecord {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self {
            size: bytes.len() as u64,
            sha256: sha256_hex(bytes),
        }
    }

    /// Hashes a file of any size in constant memory.
    pub fn of_file(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io("read", path))?;
        let mut hasher = IoWrapper(Sha256::new());
        let size = io::copy(&mut BufReader::with_capacity(1 << 18, file), &mut hasher)
            .map_err(Error::io("read", path))?;
        Ok(Self {
            size,
            sha256: hex::encode(hasher.0.finalize()),
        })
    }
}

impl Manifest {
    /// The identity of the content, whatever its name, version and format.
    ///
    /// Absent, false, zero and empty values do not count, so a new field with such a default
    /// leaves old digests as they are. A field with another default must skip serialising it.
    pub fn digest(&self) -> String {
        let mut manifest = self.clone();
        // A parent is the same block for its author and for whoever pulled it.
        for parent in &mut manifest.parents {
            if parent.source.take().is_some() {
                parent.name = without_owner(&parent.name).to_owned();
            }
        }
        let mut content = serde_json::to_value(manifest).expect("a manifest's keys are strings");
        for key in ["format", "name", "version"] {
            content[key] = Value::Null;
        }
        let mut lines = Vec::new();
        flatten("", &content, &mut lines);
        lines.sort();
        sha256_hex(lines.concat().as_bytes())
    }
}

/// Adds a `/path/to/key=value` line for each value that counts.
fn flatten(path: &str, value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                flatten(&format!("{path}/{}", hex::encode(key)), field, lines);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                flatten(&format!("{path}/{index}"), item, lines);
            }
        }
        // Hexadecimal text and a float's bits depend on no library's way of printing them.
        Value::String(text) if !text.is_empty() => {
            lines.push(format!("{path}=s{}\n", hex::encode(text)))
        }
        Value::Number(number) => match number.as_f64() {
            Some(0.0) => {}
            Some(float) if number.is_f64() => {
                lines.push(format!("{path}=f{:x}\n", float.to_bits()))
            }
            _ => lines.push(format!("{path}={number}\n")),
        },
        Value::Bool(true) => lines.push(format!("{path}=true\n")),
        Value::String(_) | Value::Bool(false) | Value::Null => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture;

    #[test]
    fn digest_is_the_same_in_every_release() {
        assert_eq!(
            fixture::encoder().digest(),
            "c977be96440a3c06346093daf8975e6431b9a1ffbeb7276c3b235fcd334b5bc0"
        );
    }

    #[test]
    fn digest_follows_content_and_not_name_or_version() {
        let mut manifest = fixture::encoder();
        let digest = manifest.digest();
        manifest.name = "other".into();
        manifest.version.major += 1;
        assert_eq!(manifest.digest(), digest);
        manifest.encoder.as_mut().unwrap().architecture.norm_epsilon *= 2.0;
        assert_ne!(manifest.digest(), digest);
    }

    #[test]
    fn defaulted_fields_do_not_count() {
        let mut lines = Vec::new();
        let defaults = json!({"a": null, "b": false, "c": 0, "d": 0.0, "e": "", "f": [], "g": {}});
        flatten("", &defaults, &mut lines);
        assert_eq!(lines, [""; 0]);
    }
}
