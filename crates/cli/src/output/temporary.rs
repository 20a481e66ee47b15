//! A file that is filled beside its destination, and then takes that name in one step.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::{Builder, TempPath};

/// Unix modes for reading and writing.
const OWNER_ONLY: u32 = 0o600;
const LEFT_TO_UMASK: u32 = 0o666;

/// A file that is being written. Dropping it leaves no trace. On Linux it has no name yet, so
/// a signal leaves none either.
pub struct Temporary {
    pub file: File,
    name: Option<TempPath>,
}

impl Temporary {
    /// A private file belongs to this user alone. Any other gets the mode and the owner of the file
    /// at `destination`, if there is one.
    pub fn beside(destination: &Path, is_private: bool) -> io::Result<Self> {
        let mode = if is_private {
            OWNER_ONLY
        } else {
            LEFT_TO_UMASK
        };
        let temporary = match unnamed::create(folder_of(destination), mode) {
            Some(file) => Self { file, name: None },
            None => Self::named(destination, mode)?,
        };
        #[cfg(unix)]
        if !is_private && let Ok(old) = fs::metadata(destination) {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away. For anyone else it stays their own.
            fchown(&temporary.file, Some(old.uid()), Some(old.gid())).ok();
            temporary.file.set_permissions(old.permissions())?;
        }
        Ok(temporary)
    }

    /// The fallback for systems that cannot make a file without a name, or cannot name it later.
    fn named(destination: &Path, mode: u32) -> io::Result<Self> {
        let (file, name) = with_new_name(destination, |name| create(name, mode))?;
        Ok(Self {
            file,
            name: Some(name),
        })
    }

    /// Puts the file at `destination`. Unless it `may_replace`, it fails if a file is there.
    pub fn persist(self, destination: &Path, may_replace: bool) -> io::Result<()> {
        let name = match self.name {
            Some(name) => name,
            None => with_new_name(destination, |name| unnamed::link(&self.file, name))?.1,
        };
        // btrfs skips the sync of a file that has no name.
        self.file.sync_all()?;
        drop(self.file);
        if may_replace {
            name.persist(destination)?;
        } else {
            name.persist_noclobber(destination)?;
        }
        // The file is in place by now, and some systems cannot sync a folder.
        File::open(folder_of(destination))
            .and_then(|folder| folder.sync_all())
            .ok();
        Ok(())
    }
}

/// A second name for the file at `path`, or a copy of it, which goes away unless it is persisted.
pub fn backup(path: &Path) -> io::Result<TempPath> {
    let keep = |name: &Path| {
        fs::hard_link(path, name)
            .or_else(|_| io::copy(&mut File::open(path)?, &mut create(name, OWNER_ONLY)?).map(drop))
    };
    Ok(with_new_name(path, keep)?.1)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Calls `make` with an unused name beside `path`. It is short, however long that of `path` is.
fn with_new_name<T>(
    path: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    Ok(Builder::new()
        .prefix(".cipherblas-")
        .make_in(folder_of(path), make)?
        .into_parts())
}

fn create(path: &Path, #[cfg_attr(not(unix), expect(unused))] mode: u32) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    options.write(true).create_new(true).open(path)
}

/// Files that have no name until they are complete.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    /// `None` if the file system has no such files, or there is no /proc to name them through.
    pub fn create(folder: &Path, mode: u32) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(mode)).ok()?);
        in_proc(&file).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(
            CWD,
            in_proc(file),
            CWD,
            name,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    }

    fn in_proc(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

/// Other systems have no files without a name.
#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create(_: &Path, _: u32) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_named_file_takes_its_place_or_leaves_no_trace() {
        let folder = tempfile::tempdir().unwrap();
        let destination = folder.path().join("n".repeat(250));
        drop(Temporary::named(&destination, OWNER_ONLY).unwrap());
        let mut kept = Temporary::named(&destination, OWNER_ONLY).unwrap();
        kept.file.write_all(b"whole").unwrap();
        kept.persist(&destination, false).unwrap();
        assert_eq!(fs::read(&destination).unwrap(), b"whole");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
