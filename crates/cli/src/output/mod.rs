//! Writing any file so that neither a failure nor a slip in its name loses anything.

mod existing;
mod place;
mod temporary;

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cipherblas::FileKind;
use existing::Kind;
use place::Place;
pub use place::is_stdout;
use temporary::Temporary;

use crate::table::Format;

const BUFFER_BYTES: usize = 1 << 16;

/// Writes what an output holds. It is boxed, so that the code around it is compiled once.
type Content<'a> = Box<dyn FnOnce(&mut dyn Write) -> Result<()> + 'a>;

/// A place to write to, checked before any work is done. It prints as the user knows it.
pub struct Output {
    /// As the user wrote it.
    name: PathBuf,
    place: Place,
    kind: Kind,
    /// It is false for a key or kept data whose name was free, so that a file which appears there later is kept.
    may_replace: bool,
}

/// A complete output that is not yet in place. Dropping it leaves no trace.
pub struct Staged<'a> {
    output: &'a Output,
    /// The file and its destination. A device or a pipe has been written already, and has none.
    pending: Option<(Temporary, &'a Path)>,
}

impl Output {
    /// The output for a plan, a key or a ciphertext.
    ///
    /// It may replace an empty file, and one of its own kind unless that is a key or kept data. With `force` it
    /// may replace others too, but never one of `inputs`, and a secret key only by another.
    pub fn new(name: &Path, kind: FileKind, inputs: &[&Path], force: bool) -> Result<Self> {
        Self::checked(name, Kind::Object(kind), inputs, force)
    }

    /// The output for a decrypted result, under the rules of [`new`](Self::new), and its format.
    pub fn table(name: &Path, inputs: &[&Path], force: bool) -> Result<(Self, Format)> {
        let is_unnamed = is_stdout(name) && name.extension().is_none();
        let format = if is_unnamed {
            Format::Csv
        } else {
            Format::of(name)?
        };
        Ok((
            Self::checked(name, Kind::Table(format), inputs, force)?,
            format,
        ))
    }

    fn checked(name: &Path, kind: Kind, inputs: &[&Path], force: bool) -> Result<Self> {
        let shown = name.display();
        let failure = || format!("cannot write {shown}");
        let place = Place::of(name).with_context(failure)?;
        let mut may_replace = force || !kind.is_irreplaceable();
        if let Place::File(path) = &place {
            if path.exists() {
                let is_output = |input: &Path| {
                    input.is_file() && same_file::is_same_file(input, path).unwrap_or(false)
                };
                ensure!(
                    !inputs.iter().copied().any(is_output),
                    "{shown} is also an input, which would be lost; choose another output"
                );
                existing::check(path, &shown, kind, force)?;
                may_replace = true;
            }
            // A folder that takes no files is better found before the work than after it.
            Temporary::beside(path, kind.is_private()).with_context(failure)?;
        }
        Ok(Self {
            name: name.into(),
            place,
            kind,
            may_replace,
        })
    }

    /// Where its file will be. A device or a pipe has none.
    pub fn file(&self) -> Option<&Path> {
        match &self.place {
            Place::File(path) => Some(path),
            Place::Stdout | Place::Stream(_) => None,
        }
    }

    /// Whether both would end up in one place.
    pub fn collides_with(&self, other: &Self) -> bool {
        self.place == other.place
    }

    /// Whether the file is there already, and is neither empty nor `content`.
    pub fn holds_other_than(&self, content: &[u8]) -> Result<bool> {
        let Place::File(path) = &self.place else {
            return Ok(false);
        };
        let mut old = Vec::new();
        if path.exists() {
            let most = content.len() as u64 + 1;
            let read = File::open(path).and_then(|file| file.take(most).read_to_end(&mut old));
            read.with_context(|| format!("cannot read {self}"))?;
        }
        Ok(!old.is_empty() && old != content)
    }

    /// Writes the whole content to a temporary file, which then takes the output's place.
    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.stage(Box::new(content))?.commit()
    }

    /// The first half of [`write`](Self::write), for outputs that should appear together.
    pub fn stage(&self, content: Content) -> Result<Staged<'_>> {
        let stream = match &self.place {
            Place::Stdout => place::stdout(),
            Place::Stream(path) => File::create(path),
            Place::File(path) => {
                let temporary = Temporary::beside(path, self.kind.is_private());
                let temporary = temporary.with_context(|| self.failure())?;
                self.fill(&temporary.file, content)?;
                temporary.file.sync_all().with_context(|| self.failure())?;
                return Ok(Staged {
                    output: self,
                    pending: Some((temporary, path)),
                });
            }
        };
        let stream = stream.with_context(|| self.failure())?;
        if let Kind::Table(_) = self.kind {
            // A stream cannot be taken back, and half of a CSV table would pass for a whole one.
            let mut table = Vec::new();
            content(&mut table)?;
            self.fill(&stream, Box::new(|writer| Ok(writer.write_all(&table)?)))?;
        } else {
            self.fill(&stream, content)?;
        }
        Ok(Staged {
            output: self,
            pending: None,
        })
    }

    fn fill(&self, file: &File, content: Content) -> Result<()> {
        // A buffer would keep a copy of a secret key.
        let capacity = if self.kind == Kind::SECRET_KEY {
            0
        } else {
            BUFFER_BYTES
        };
        let mut writer = BufWriter::with_capacity(capacity, Sink { file, output: self });
        content(&mut writer)?;
        Ok(writer.flush()?)
    }

    fn failure(&self) -> String {
        format!("cannot write {self}")
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.as_os_str() == "-" {
            return f.write_str("standard output");
        }
        self.name.display().fmt(f)
    }
}

impl Staged<'_> {
    pub fn commit(self) -> Result<()> {
        let Some((temporary, path)) = self.pending else {
            return Ok(());
        };
        temporary
            .persist(path, self.output.may_replace)
            .with_context(|| self.output.failure())
    }
}

/// Puts both files in place or neither. If `second` fails, what `first` replaced comes back.
pub fn commit_both(first: Staged, second: Staged) -> Result<()> {
    let Some((_, path)) = first.pending else {
        return second.commit();
    };
    let backup = path.exists().then(|| temporary::backup(path)).transpose();
    let backup = backup.with_context(|| first.output.failure())?;
    first.commit()?;
    second.commit().inspect_err(|_| {
        // The first error is the one to report, should this fail too.
        match backup {
            Some(backup) => drop(backup.persist(path)),
            None => drop(fs::remove_file(path)),
        }
    })
}

/// Names the output in its own errors. Those of work that streams into it pass unchanged.
struct Sink<'a> {
    file: &'a File,
    output: &'a Output,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.output.failure()))
        };
        self.file.write(bytes).map_err(named)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_whose_second_file_fails_leaves_the_first_as_it_was() {
        for earlier in [None, Some("earlier")] {
            let folder = tempfile::tempdir().unwrap();
            let [public, secret] = ["public", "secret"].map(|name| folder.path().join(name));
            earlier.inspect(|content| fs::write(&public, content).unwrap());
            let first = Output::new(&public, FileKind::PublicKeys, &[], true).unwrap();
            let second = Output::new(&secret, FileKind::SecretKey, &[], false).unwrap();
            let [first, second] = [&first, &second].map(|output| {
                output
                    .stage(Box::new(|writer| Ok(writer.write_all(b"new")?)))
                    .unwrap()
            });
            fs::write(&secret, "appeared since the check").unwrap();

            assert!(commit_both(first, second).is_err());
            assert_eq!(fs::read_to_string(&public).ok().as_deref(), earlier);
            assert_eq!(
                fs::read_to_string(&secret).unwrap(),
                "appeared since the check"
            );
            assert_eq!(
                fs::read_dir(folder.path()).unwrap().count(),
                1 + earlier.iter().count()
            );
        }
    }
}
