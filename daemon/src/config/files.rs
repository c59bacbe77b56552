//! Reading files as people save them, and writing them so that a crash loses nothing.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

use super::create_private_dir;

const MARK: &str = "\u{feff}";

/// The file's text without a byte-order mark, or `None` if there is no such file.
pub fn read_text(path: &Path) -> anyhow::Result<Option<String>> {
    // A pipe or a device would never end.
    if fs::metadata(path).is_ok_and(|it| !it.is_file()) {
        bail!("{} is not a regular file", path.display());
    }
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.strip_prefix(MARK).map(str::to_owned).unwrap_or(text))),
        Err(error) if error.kind() == ErrorKind::NotFound && path.is_symlink() => {
            bail!("{} is a link to {}, which is missing", path.display(), resolve(path).display())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            bail!("{} is not UTF-8 text: save it as UTF-8", path.display())
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// The byte-order mark that [`read_text`] leaves out, or nothing.
pub fn mark(path: &Path) -> std::io::Result<&'static str> {
    Ok(if fs::read(path)?.starts_with(MARK.as_bytes()) { MARK } else { "" })
}

/// `new`, with CRLF line ends if `old` has any.
pub fn with_line_ends_of(old: &str, new: String) -> String {
    if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new }
}

/// Replaces the file in one step. A symlink is followed and an existing mode is kept; a new file
/// is private.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || -> anyhow::Result<()> {
        let path = resolve(&std::path::absolute(path)?);
        let folder = path.parent().context("it has no folder")?;
        create_private_dir(folder)?;
        let file = NamedTempFile::new_in(folder)?;
        if let Ok(old) = fs::metadata(&path) {
            // Only root can give a file away, and only root needs to.
            let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
            file.as_file().set_permissions(old.permissions())?;
        }
        persist(file, bytes, &path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces a file, or a link, in one step. The new file has this mode and is this account's own.
pub fn put(path: impl AsRef<Path>, bytes: &[u8], mode: u32) -> anyhow::Result<()> {
    let path = path.as_ref();
    let write = || {
        let folder = path.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let file = NamedTempFile::new_in(folder)?;
        file.as_file().set_permissions(PermissionsExt::from_mode(mode))?;
        persist(file, bytes, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn persist(mut file: NamedTempFile, bytes: &[u8], path: &Path) -> anyhow::Result<()> {
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|it| it.error)?;
    Ok(File::open(path.with_file_name(""))?.sync_all()?)
}

/// Where the absolute `path` leads: symlinks and `..` are followed as far as the path exists, and
/// the rest is taken as written. Unlike `canonicalize`, this serves for a file yet to be made.
pub fn resolve(path: &Path) -> PathBuf {
    fn walk(resolved: &mut PathBuf, path: &Path, links_left: &mut u32) {
        for part in path.components() {
            match part {
                std::path::Component::CurDir => {}
                std::path::Component::ParentDir => drop(resolved.pop()),
                _ => {
                    resolved.push(part);
                    if let (1.., Ok(target)) = (*links_left, fs::read_link(&*resolved)) {
                        *links_left -= 1;
                        resolved.pop();
                        walk(resolved, &target, links_left);
                    }
                }
            }
        }
    }
    let mut resolved = PathBuf::new();
    walk(&mut resolved, path, &mut 40);
    resolved
}

/// The inode, and when it was last written.
pub type Version = (u64, SystemTime);

/// Changes when a file is written or replaced. Unlike a [`Stamp`], it outlasts a new link or mode.
pub fn version(path: &Path) -> Option<Version> {
    let it = fs::metadata(path).ok()?;
    Some((it.ino(), it.modified().ok()?))
}

/// Changes whenever a file does. `None` for a file that is not there.
pub fn stamp(path: &Path) -> Option<Stamp> {
    // Most of these files do not exist, which one call then shows.
    let own = fs::symlink_metadata(path).ok()?;
    let it = if own.is_symlink() { fs::metadata(path).unwrap_or(own) } else { own };
    Some(Stamp { inode: it.ino(), size: it.size(), changed: (it.ctime(), it.ctime_nsec()) })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// Whether the file was changed longer ago than `span`, by the wall clock.
    pub fn is_older_than(self, span: Duration) -> bool {
        let changed = UNIX_EPOCH + Duration::new(self.changed.0 as u64, self.changed.1 as u32);
        changed.elapsed().is_ok_and(|age| age > span)
    }
}

/// A struct that sayso keeps in a JSON file, beside a `version` key.
pub trait Stored: Serialize + DeserializeOwned {
    const VERSION: u32;

    /// `None` if there is no such file. One from a newer sayso is an error, and must be left alone.
    fn load(path: &Path) -> anyhow::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Head {
            version: u32,
        }
        let Some(text) = read_text(path)? else { return Ok(None) };
        let damaged = || format!("{} is damaged: restore it, or move it away", path.display());
        let Head { version } = serde_json::from_str(&text).with_context(damaged)?;
        check_version(path, version, Self::VERSION)?;
        serde_json::from_str(&text).map(Some).with_context(damaged)
    }

    fn save(&self, path: &Path) -> anyhow::Result<()> {
        write_atomic(path, self.encode()?.as_bytes())
    }

    fn encode(&self) -> anyhow::Result<String> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u32,
            #[serde(flatten)]
            body: &'a T,
        }
        let text = serde_json::to_string_pretty(&Versioned { version: Self::VERSION, body: self })?;
        Ok(text + "\n")
    }
}

pub fn check_version(path: &Path, found: u32, known: u32) -> anyhow::Result<()> {
    if found > known {
        bail!(
            "{} is of version {found}, from a newer sayso; this one reads up to {known}: update sayso",
            path.display()
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_write_follows_a_link_and_keeps_the_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        symlink("real", &link).unwrap();
        write_atomic(&link, b"one").unwrap();
        assert_eq!(fs::metadata(&real).unwrap().mode() & 0o777, 0o600);

        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        write_atomic(&link, b"two").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&real).unwrap(), "two");
        assert_eq!(fs::metadata(&real).unwrap().mode() & 0o777, 0o640);
    }

    #[test]
    fn a_path_resolves_through_links_before_dots() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("link")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        assert_eq!(resolve(&root.join("link/../new/./file")), root.join("a/new/file"));
        assert_eq!(resolve(&root.join("loop/x")), root.join("loop/x"));
    }
}
