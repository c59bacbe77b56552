//! Appending to the activity log, and removing what is too old. It is a row of small numbered
//! files, so that a reader can skip a file by its time.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Context;

use super::Line;
use crate::config::create_private_dir;
use crate::numbered;

const FILE_SIZE: u64 = 1 << 20;
/// Past this the oldest files go.
pub(super) const MAX_SIZE: u64 = 256 << 20;

pub struct Log {
    folder: PathBuf,
    keep: Duration,
    /// With the time that it was made.
    open: Option<(File, SystemTime)>,
}

impl Log {
    pub fn new(folder: PathBuf, keep: Duration) -> Self {
        let log = Self { folder, keep, open: None };
        log.prune();
        log
    }

    pub fn set_keep(&mut self, keep: Duration) {
        self.keep = keep;
        self.prune();
    }

    /// How long one file is written to, and so how long a line may outlast `keep`. It is also how
    /// often [`Log::prune`] is due.
    pub fn period(&self) -> Duration {
        (self.keep / 10).clamp(Duration::from_secs(1), Duration::from_hours(24))
    }

    pub fn append(&mut self, line: &Line) -> anyhow::Result<()> {
        if self.keep.is_zero() {
            return Ok(());
        }
        let period = self.period();
        let has_room = |(file, made): &(File, SystemTime)| {
            file.metadata().is_ok_and(|it| it.nlink() > 0 && it.len() < FILE_SIZE)
                && made.elapsed().is_ok_and(|age| age < period)
        };
        // Each daemon starts a file of its own, and so does each failure: a torn line is its last.
        let (mut file, made) = match self.open.take().filter(has_room) {
            Some(open) => open,
            None => (self.next_file()?, SystemTime::now()),
        };
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        file.write_all(&bytes).with_context(|| self.folder.display().to_string())?;
        self.open = Some((file, made));
        Ok(())
    }

    fn next_file(&self) -> anyhow::Result<File> {
        create_private_dir(&self.folder)?;
        self.prune();
        let last = numbered::numbers(&self.folder)?.last().copied().unwrap_or(0);
        // A full disk leaves an empty one.
        let is_empty =
            fs::metadata(numbered::path(&self.folder, last)).is_ok_and(|it| it.len() == 0);
        let path = numbered::path(&self.folder, last + u64::from(!is_empty));
        numbered::append_to(&path).with_context(|| path.display().to_string())
    }

    pub fn prune(&self) {
        let mut size = FILE_SIZE;
        for number in numbered::numbers(&self.folder).unwrap_or_default().into_iter().rev() {
            let path = numbered::path(&self.folder, number);
            let Ok(file) = fs::metadata(&path) else { continue };
            size += file.len();
            let age = file.modified().ok().and_then(|it| it.elapsed().ok()).unwrap_or_default();
            if size > MAX_SIZE || age >= self.keep {
                let _ = fs::remove_file(path);
            }
        }
    }
}
