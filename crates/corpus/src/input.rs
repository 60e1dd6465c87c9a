//! Opening a corpus's file, or the files in its zip archive. Each is read once, so a pipe serves too.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use blocks_text::{Lines, Stream, buffered, check_expansion, decoded, put_back};
use zip::ZipArchive;

use crate::formats::Format;
use crate::labels::listing;
use crate::names::{ends_in, extension, stem};
use crate::{Error, Result};

/// The bytes that a format is known by.
const HEAD: u64 = 1 << 16;
const UNREAD: [&str; 9] = [
    "7z", "arrow", "bz2", "parquet", "pdf", "rar", "tar", "tgz", "xls",
];

pub struct Input<'a> {
    /// For messages. It ends in the file's own name.
    pub name: String,
    /// `None` for lines of text, which may be a table's.
    pub format: Option<Format>,
    /// Whether each of its first lines has a tab within it.
    pub is_tabbed: bool,
    pub stream: Stream<'a>,
}

impl<'a> Input<'a> {
    pub fn new(stream: Stream<'a>, name: String) -> Result<Self> {
        if UNREAD.contains(&extension(&name).as_str()) {
            return Err(Error::Unread(name));
        }
        let mut head = Vec::new();
        let read = decoded(stream).and_then(|mut stream| {
            (&mut stream).take(HEAD).read_to_end(&mut head)?;
            Ok(stream)
        });
        let stream = read.map_err(|cause| blocks_text::Error::Read {
            name: name.clone(),
            line: 1 + head.iter().filter(|&&byte| byte == b'\n').count(),
            cause,
        })?;
        let text = String::from_utf8_lossy(&head);
        let first = Vec::from_iter(
            text.lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .take(20),
        );
        Ok(Self {
            is_tabbed: first.len() > 1 && first.iter().all(|line| line.contains('\t')),
            format: Format::of(&name, &text),
            stream: put_back(head, stream),
            name,
        })
    }

    /// Each line with its number.
    pub fn lines(self) -> impl Iterator<Item = Result<(usize, String)>> {
        (1..)
            .zip(Lines::new(self.stream, &self.name))
            .map(|(number, line)| Ok((number, line?)))
    }

    /// The same, without the tags that stand between the talks of IWSLT's `train.tags` files.
    pub fn sentences(self) -> impl Iterator<Item = Result<(usize, String)>> {
        let has_tags = stem(&self.name).starts_with("train.tags.");
        let is_tag =
            |line: &str| line.trim_start().starts_with('<') && line.trim_end().ends_with('>');
        self.lines()
            .filter(move |line| !(has_tags && line.as_ref().is_ok_and(|(_, line)| is_tag(line))))
    }
}

fn open(path: &Path) -> Result<(BufReader<File>, bool)> {
    let open = || {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        let is_zip = [b"PK\x03\x04", b"PK\x05\x06"]
            .map(|start| file.fill_buf().is_ok_and(|it| it.starts_with(start)));
        Ok((file, is_zip.contains(&true)))
    };
    if path.is_dir() {
        return Err(Error::Folder(path.to_owned()));
    }
    open().map_err(|cause| {
        blocks_text::Error::Open {
            path: path.to_owned(),
            cause,
        }
        .into()
    })
}

/// Gives `read` the file; or of a zip archive, its file for each language, or its only one.
pub fn with_inputs<T>(
    path: &Path,
    languages: &[&str],
    read: impl FnOnce(Vec<Input>) -> Result<T>,
) -> Result<T> {
    let ((file, is_zip), name) = (open(path)?, path.display().to_string());
    if !is_zip {
        return read(vec![Input::new(Box::new(file), name)?]);
    }
    let damaged = |cause: &dyn std::error::Error| Error::Zip {
        name: name.clone(),
        cause: cause.to_string(),
    };
    let archive = |file| ZipArchive::new(file).map_err(|cause| damaged(&cause));
    let mut archives = vec![archive(file)?];
    let all = archives[0]
        .file_names()
        .map(|name| name.map(String::from).unwrap_or_default());
    let all = Vec::from_iter(all);
    let chosen = choose_members(&name, &all, languages)?;
    // Two files are read side by side, each from its own place in the archive.
    if chosen.len() == 2 {
        archives.push(archive(open(path)?.0)?);
    }
    let mut inputs = Vec::new();
    for (archive, at) in archives.iter_mut().zip(chosen) {
        let member = archive.by_index(at).map_err(|cause| damaged(&cause))?;
        let size = member.size();
        check_expansion(member.compressed_size(), size).map_err(|cause| damaged(&cause))?;
        // Reading on to the end is what checks the CRC.
        let stream = buffered(member.take(size.saturating_add(1)));
        inputs.push(Input::new(stream, format!("{name}/{}", all[at]))?);
    }
    read(inputs)
}

fn choose_members(archive: &str, all: &[String], languages: &[&str]) -> Result<Vec<usize>> {
    if all
        .iter()
        .any(|name| ["[Content_Types].xml", "mimetype"].contains(&name.as_str()))
    {
        return Err(Error::Office(archive.to_owned()));
    }
    let is_text = |&at: &usize| {
        let own = stem(&all[at]).to_lowercase();
        let is_note = [".", "readme", "license", "licence", "_about"]
            .iter()
            .any(|start| own.starts_with(start));
        !(is_note
            || all[at].ends_with('/')
            || ["ids", "scores"].contains(&extension(&all[at]).as_str()))
    };
    let texts = Vec::from_iter((0..all.len()).filter(is_text));
    let only = |language: &&str| {
        let fits = Vec::from_iter(texts.iter().map(|&at| (ends_in(&all[at], language), at)));
        let best = fits
            .iter()
            .map(|(fit, _)| *fit)
            .max()
            .filter(|&fit| fit > 0)?;
        match Vec::from_iter(fits.into_iter().filter(|(fit, _)| *fit == best))[..] {
            [(_, at)] => Some(at),
            _ => None,
        }
    };
    match languages.iter().map(only).collect::<Option<Vec<_>>>() {
        _ if texts.len() == 1 => Ok(texts),
        Some(chosen) if chosen.get(1) != chosen.first() => Ok(chosen),
        _ => Err(Error::Members {
            name: archive.to_owned(),
            wanted: languages.join(" and "),
            found: listing(all),
        }),
    }
}
