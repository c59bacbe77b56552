//! Whether a daemon could write to the log, found out without touching it.

use std::path::Path;

use anyhow::{Context, ensure};
use rustix::fs::{Access, access, statvfs};

use super::{line, read};
use crate::config::files;

pub fn check_writable(folder: &Path) -> anyhow::Result<()> {
    let last_file = crate::numbered::numbers(folder)?
        .last()
        .map(|number| crate::numbered::path(folder, *number));
    let path = last_file.as_deref().unwrap_or(folder);
    let nearest = path.ancestors().find(|it| it.exists()).unwrap_or(path);
    access(nearest, Access::WRITE_OK).with_context(|| nearest.display().to_string())?;
    // Some file systems give no figures.
    let is_full = statvfs(nearest).is_ok_and(|it| it.f_blocks > 0 && it.f_bavail == 0);
    ensure!(!is_full, "the disk of {} is full", folder.display());

    let Some(file) = last_file else { return Ok(()) };
    let bytes = std::fs::read(&file).with_context(|| file.display().to_string())?;
    let last = bytes.rsplit(|byte| *byte == b'\n').nth(1).unwrap_or_default();
    let version = serde_json::from_slice::<read::Version>(last).map_or(0, |it| it.version);
    files::check_version(&file, version, line::VERSION)
}
