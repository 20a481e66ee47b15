//! Where an output's name leads.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf, is_separator};

use anyhow::{Context, Result, bail, ensure};

/// Linux follows no longer chain of links either.
const MOST_LINKS: usize = 40;

#[derive(PartialEq)]
pub enum Place {
    Stdout,
    /// A device or a pipe, which is written directly.
    Stream(PathBuf),
    /// A file that may not exist yet. Links are resolved, so that renaming replaces a link's
    /// target and not the link.
    File(PathBuf),
}

impl Place {
    pub fn of(name: &Path) -> Result<Self> {
        if is_stdout(name) {
            return Ok(Self::Stdout);
        }
        match fs::metadata(name) {
            Ok(found) if found.is_dir() => bail!("it is a folder; add a file's name"),
            Ok(found) if !found.is_file() => Ok(Self::Stream(name.into())),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => resolve(name).map(Self::File),
        }
    }
}

/// The absolute path of the file that `name` leads to. Its folder must exist.
fn resolve(name: &Path) -> Result<PathBuf> {
    let mut path = name.to_path_buf();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(target);
    }
    // `Path` would take both `out/` and `out/.` for a file named `out`.
    let text = path.to_string_lossy();
    let last = text.rsplit(is_separator).next().unwrap_or_default();
    ensure!(
        !["", ".", ".."].contains(&last),
        "it names a folder; give a file's name"
    );
    let absolute = std::path::absolute(&path)?;
    let (folder, file) = absolute
        .parent()
        .zip(absolute.file_name())
        .context("it names no file")?;
    Ok(fs::canonicalize(folder)
        .context("cannot find its folder")?
        .join(file))
}

/// Whether `name` is `-`, or leads to the same place as standard output.
pub fn is_stdout(name: &Path) -> bool {
    name.as_os_str() == "-" || is_same_as_stdout(name)
}

#[cfg(unix)]
fn is_same_as_stdout(name: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    // Opening a pipe to compare it would block.
    let identity = |found: fs::Metadata| (found.dev(), found.ino());
    let own = stdout().and_then(|file| file.metadata()).map(identity);
    let is_same = fs::metadata(name).is_ok_and(|found| own.is_ok_and(|own| own == identity(found)));
    // Without /proc, /dev/stdout leads nowhere. And nothing gets mixed up in /dev/null.
    name == Path::new("/dev/stdout") || is_same && name != Path::new("/dev/null")
}

#[cfg(not(unix))]
fn is_same_as_stdout(_: &Path) -> bool {
    false
}

/// Standard output without Rust's buffer, which would keep a copy of a secret key.
pub fn stdout() -> io::Result<File> {
    #[cfg(not(windows))]
    let owned = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let owned = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    owned.map(File::from)
}
