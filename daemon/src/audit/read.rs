//! Reading the log, oldest line first.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;

use super::{Entry, line};
use crate::config::files;
use crate::numbered::{numbers, path};

#[derive(Deserialize)]
pub(super) struct Version {
    pub version: u32,
}

pub struct Line {
    pub file: PathBuf,
    pub number: u64,
    pub bytes: Vec<u8>,
    /// It has no line feed: a crash tore it, or it is being written.
    pub torn: bool,
}

impl Line {
    pub fn place(&self) -> String {
        format!("{}, line {}", self.file.display(), self.number)
    }

    pub fn entry(&self) -> anyhow::Result<Entry> {
        let Version { version } = serde_json::from_slice(&self.bytes).context("it is damaged")?;
        files::check_version(&self.file, version, line::VERSION)?;
        serde_json::from_slice(&self.bytes).context("it is damaged")
    }
}

pub fn lines(folder: &Path) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Line>>> {
    let mut files = numbers(folder)?.into_iter().map(move |number| path(folder, number));
    let mut open: Option<(PathBuf, BufReader<File>, u64)> = None;
    let mut next = move || loop {
        if let Some((file, reader, number)) = &mut open {
            let mut bytes = Vec::new();
            if reader.read_until(b'\n', &mut bytes)? > 0 {
                *number += 1;
                let torn = bytes.pop_if(|byte| *byte == b'\n').is_none();
                return Ok(Some(Line { file: file.clone(), number: *number, bytes, torn }));
            }
        }
        let Some(path) = files.next() else { return anyhow::Ok(None) };
        let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        open = Some((path, BufReader::new(file), 0));
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// The entries in the last 256 KiB, or the last one if that is longer. Damaged ones are left out.
pub(super) fn tail(folder: &Path) -> Vec<Entry> {
    let end_of = |number: &u64| {
        let end = end(&File::open(path(folder, *number)).ok()?, 256 << 10).ok()?;
        (!end.is_empty()).then_some(end)
    };
    let end = numbers(folder).unwrap_or_default().iter().rev().find_map(end_of).unwrap_or_default();
    end.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

/// At least the last `size` bytes of the file, and enough to hold its last whole line.
pub(super) fn end(file: &File, size: u64) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let mut end = Vec::new();
    while (end.len() as u64) < length && end.iter().filter(|byte| **byte == b'\n').count() < 2 {
        let size = length.min(size.max(end.len() as u64 * 8));
        end.resize(size as usize, 0);
        file.read_exact_at(&mut end, length - size)?;
    }
    Ok(end)
}
