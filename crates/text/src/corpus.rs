//! Parallel text: two line-aligned files, or one table.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::lines::plain_name;
use crate::{Error, Lines, Result, read_lines};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pair {
    pub source: String,
    pub target: String,
}

/// The tags of the languages that a run translates from and into.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Direction {
    pub source: String,
    pub target: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Corpus {
    /// The source file, then the target file.
    Aligned(PathBuf, PathBuf),
    /// A tab-separated file, and the languages to take from it.
    Table(PathBuf, Direction),
}

impl Corpus {
    /// One path is a table. Two are source and target, unless their names say the opposite.
    pub fn from_paths(paths: &[PathBuf], src: &str, tgt: &str) -> Result<Self> {
        if let Some(folder) = paths.iter().find(|path| path.is_dir()) {
            return Err(Error::FolderAsCorpus(folder.clone()));
        }
        match paths {
            [first, second] if paths.iter().all(|path| plain_name(path).ends_with(".tsv")) => {
                Err(Error::TwoTables(first.clone(), second.clone()))
            }
            [table] => {
                let direction = Direction {
                    source: src.to_owned(),
                    target: tgt.to_owned(),
                };
                Ok(Self::Table(table.clone(), direction))
            }
            [first, second] if src != tgt && ends_in(first, tgt) && ends_in(second, src) => {
                Ok(Self::Aligned(second.clone(), first.clone()))
            }
            [first, second] => Ok(Self::Aligned(first.clone(), second.clone())),
            _ => Err(Error::PathCount(paths.len())),
        }
    }

    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Aligned(source, target) => vec![source, target],
            Self::Table(table, _) => vec![table],
        }
    }

    /// Every pair as it is written, in order, blank ones included.
    pub fn read(&self) -> Result<Vec<Pair>> {
        match self {
            Self::Aligned(source, target) => read_aligned(source, target),
            Self::Table(table, direction) => read_table(table, direction),
        }
    }
}

impl fmt::Display for Corpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Aligned(source, target) => {
                write!(f, "{} and {}", source.display(), target.display())
            }
            Self::Table(table, _) => write!(f, "{}", table.display()),
        }
    }
}

/// Whether the name ends in a language's tag, as `a.it`, `it.txt` and `a_it.txt.gz` do.
fn ends_in(path: &Path, language: &str) -> bool {
    let name = plain_name(path);
    let last = name.trim_end_matches(".txt").rsplit(['.', '_']).next();
    last.is_some_and(|last| last.eq_ignore_ascii_case(language))
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn read_aligned(source_path: &Path, target_path: &Path) -> Result<Vec<Pair>> {
    let (sources, targets) = rayon::join(|| read_lines(source_path), || read_lines(target_path));
    let (sources, targets) = (sources?, targets?);
    let shared = sources.len().min(targets.len());
    let mut surplus = sources[shared..].iter().chain(&targets[shared..]);
    if !surplus.all(|line| is_blank(line)) {
        return Err(Error::UnequalLines {
            source_path: source_path.to_owned(),
            source_lines: sources.len(),
            target_path: target_path.to_owned(),
            target_lines: targets.len(),
        });
    }
    let sides = sources.into_iter().zip(targets);
    Ok(sides
        .map(|(source, target)| Pair { source, target })
        .collect())
}

fn read_table(path: &Path, direction: &Direction) -> Result<Vec<Pair>> {
    let mut columns = Columns::from_name(path, direction);
    let mut pairs = Vec::new();
    for (index, row) in Lines::open(path)?.enumerate() {
        let row = row?;
        let cells: Vec<&str> = row.split('\t').collect();
        if index == 0
            && let Some(named) = Columns::from_header(&cells, direction)
        {
            columns = named;
            continue;
        }
        let expected = columns.source.max(columns.target) + 1;
        if cells.len() < expected && !is_blank(&row) {
            return Err(Error::MissingColumn {
                path: path.to_owned(),
                line: index + 1,
                expected,
                found: cells.len(),
            });
        }
        let cell = |column: usize| cells.get(column).copied().unwrap_or_default().to_owned();
        pairs.push(Pair {
            source: cell(columns.source),
            target: cell(columns.target),
        });
    }
    Ok(pairs)
}

/// Where a table holds each side.
struct Columns {
    source: usize,
    target: usize,
}

impl Columns {
    fn from_name(path: &Path, Direction { source, target }: &Direction) -> Self {
        let opposite = format!("{target}-{source}");
        let mut parts = plain_name(path).split(['.', '_']);
        let turned = source != target && parts.any(|part| part.eq_ignore_ascii_case(&opposite));
        Self {
            source: usize::from(turned),
            target: usize::from(!turned),
        }
    }

    fn from_header(cells: &[&str], direction: &Direction) -> Option<Self> {
        let names = |cell: &str, language: &str| cell.trim().eq_ignore_ascii_case(language);
        Some(Self {
            source: cells.iter().position(|c| names(c, &direction.source))?,
            target: cells.iter().rposition(|c| names(c, &direction.target))?,
        })
    }
}
