//! Appending to the log. It is a row of numbered files, and only the end of the last is ever read.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use sayso_proto::Digest;

use super::{Entry, line, read};
use crate::config::{create_private_dir, files};
use crate::numbered::{self, append_to};

/// A file that has grown past this is followed by a new one.
const FILE_SIZE: u64 = 16 << 20;

pub struct Log {
    folder: PathBuf,
    file_size: u64,
    open: Option<Open>,
    /// The hash of the last line written since the start.
    written: Option<Digest>,
    unsynced: bool,
    /// A sync has failed, and none has worked since.
    distrusted: bool,
}

struct Open {
    number: u64,
    path: PathBuf,
    file: Arc<File>,
    inode: u64,
    length: u64,
    last: Option<Digest>,
}

impl Log {
    pub fn open(folder: PathBuf) -> Self {
        Self::with_file_size(folder, FILE_SIZE)
    }

    pub(super) fn with_file_size(folder: PathBuf, file_size: u64) -> Self {
        Self { folder, file_size, open: None, written: None, unsynced: false, distrusted: false }
    }

    pub(super) fn distrust(&mut self) {
        self.distrusted = true;
    }

    pub fn is_unsynced(&self) -> bool {
        self.unsynced
    }

    /// The file to sync, if policy decisions have been written to it since the last time.
    pub fn take_unsynced(&mut self) -> Option<Arc<File>> {
        std::mem::take(&mut self.unsynced).then(|| Some(self.open.as_ref()?.file.clone()))?
    }

    fn current(&mut self) -> anyhow::Result<&mut Open> {
        // What is written to a file that has been removed or replaced is lost.
        let in_place = |open: &Open| {
            fs::metadata(&open.path)
                .is_ok_and(|it| (it.ino(), it.len()) == (open.inode, open.length))
        };
        let mut open = match self.open.take().filter(in_place) {
            Some(open) => open,
            None => Open::last_in(&self.folder)?,
        };
        if self.written.is_some_and(|written| open.last != Some(written)) {
            // The chain goes on from what was really written, so that the gap stays in sight.
            tracing::error!("the audit log's end has been changed: run `sayso audit verify`");
            open.last = self.written;
        }
        if open.length >= self.file_size {
            open.file.sync_data()?;
            open = Open::file(&self.folder, open.number + 1, open.last)?;
        }
        Ok(self.open.insert(open))
    }

    /// The entry must have been masked.
    pub fn append(&mut self, entry: &Entry) -> anyhow::Result<()> {
        let sync = entry.channel.is_person() || self.distrusted;
        let open = self.current()?;
        let (line, hash) = line::encode(entry, open.last);
        open.write(line.as_bytes(), sync)?;
        (open.length, open.last) = (open.length + line.len() as u64, Some(hash));
        (self.written, self.unsynced, self.distrusted) = (Some(hash), !sync, false);
        Ok(())
    }

    /// Writes `size` blanks and takes them back. Only a write shows that there is room.
    pub(super) fn try_write(&mut self, size: usize) -> anyhow::Result<()> {
        let sync = self.distrusted;
        let open = self.current()?;
        if size > 0 {
            open.write(&vec![b' '; size], sync)?;
            open.file.set_len(open.length)?;
            self.distrusted = false;
        }
        Ok(())
    }
}

impl Open {
    fn write(&self, bytes: &[u8], sync: bool) -> anyhow::Result<()> {
        let written = (&*self.file).write_all(bytes);
        let written = written.and_then(|()| if sync { self.file.sync_data() } else { Ok(()) });
        if written.is_err() {
            // The call will not be allowed, so no line may say that it was.
            let _ = self.file.set_len(self.length);
        }
        written.with_context(|| self.path.display().to_string())
    }

    fn last_in(folder: &Path) -> anyhow::Result<Self> {
        create_private_dir(folder)?;
        let numbers = numbered::numbers(folder)?;
        let number = numbers.last().copied().unwrap_or(1);
        for path in numbers.iter().rev().map(|number| numbered::path(folder, *number)) {
            if let Some(last) = last_hash(&path).with_context(|| path.display().to_string())? {
                return Self::file(folder, number, Some(last));
            }
        }
        Self::file(folder, number, None)
    }

    fn file(folder: &Path, number: u64, last: Option<Digest>) -> anyhow::Result<Self> {
        let path = numbered::path(folder, number);
        let file = append_to(&path).with_context(|| path.display().to_string())?;
        File::open(folder)?.sync_all()?;
        let metadata = file.metadata()?;
        Ok(Self {
            number,
            path,
            file: file.into(),
            inode: metadata.ino(),
            length: metadata.len(),
            last,
        })
    }
}

/// The hash of the file's last whole line. What a crash left after it moves to a `.torn` file.
fn last_hash(path: &Path) -> anyhow::Result<Option<Digest>> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let tail = read::end(&file, 4096)?;
    let mut pieces = tail.rsplit(|byte| *byte == b'\n');
    let (torn, last) = (pieces.next().unwrap_or_default(), pieces.next());

    let fields = last.and_then(|line| serde_json::from_slice::<read::Version>(line).ok());
    files::check_version(path, fields.map_or(0, |it| it.version), line::VERSION)?;
    if !torn.trim_ascii().is_empty() {
        tracing::warn!(
            "a crash tore the last line of {}: it moves to a .torn file",
            path.display()
        );
        append_to(&path.with_extension("torn"))?.write_all(&[torn, b"\n"].concat())?;
    }
    if !torn.is_empty() {
        append_to(path)?.set_len(length - torn.len() as u64)?;
    }
    // A damaged line is for `audit verify` to report. The chain goes on from its bytes.
    let hash =
        |line| serde_json::from_slice::<line::Links>(line).map_or(Digest::of(line), |it| it.hash);
    Ok(last.map(hash))
}
