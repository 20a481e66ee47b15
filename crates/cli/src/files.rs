//! Reading cipherblas files, and writing any file so that a failure loses nothing.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use cipherblas::{BlockReader, FileKind, Limits, Plan};

/// Reads the one object in a file. There is no buffer, which would keep a copy of a secret key.
pub fn load<T>(path: &Path, read: impl FnOnce(&mut File) -> cipherblas::Result<T>) -> Result<T> {
    let attempt = || {
        let mut file = File::open(path)?;
        let object = read(&mut file)?;
        ensure!(file.read(&mut [0])? == 0, "the file is damaged: more bytes follow its end");
        Ok(object)
    };
    attempt().with_context(|| path.display().to_string())
}

pub fn load_plan(path: &Path, limits: Limits) -> Result<Plan> {
    load(path, |file| Plan::read_within(file, limits))
}

/// Opens a ciphertext, to read it a row block at a time.
pub fn open_blocks(plan: &Plan, path: &Path) -> Result<BlockReader<File>> {
    let file = File::open(path).with_context(|| path.display().to_string())?;
    Ok(BlockReader::new(plan, path.display(), file)?)
}

/// The kind of cipherblas file at `path`, if it is one.
pub fn kind(path: &Path) -> Option<FileKind> {
    // Opening a pipe would block, or use up its data.
    path.is_file().then(|| cipherblas::file_kind(File::open(path).ok()?).ok())?
}

/// A place to write to, checked before any work is done.
pub struct Output {
    /// As the user wrote it.
    shown: PathBuf,
    /// With links resolved, so that renaming replaces a link's target and not the link.
    path: PathBuf,
    secret: bool,
    replace: bool,
}

/// A complete output that is not yet in place. Dropping it leaves no trace. On Linux it has no
/// name yet, so neither does a signal.
pub struct Staged<'a> {
    output: &'a Output,
    /// `None` for a device or a pipe, which is written directly.
    temporary: Option<AtomicWriteFile>,
}

impl Output {
    /// An ordinary output. It may replace any file but one of `inputs` or a secret key.
    pub fn new(path: &Path, inputs: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self> {
        let output = Self::checked(path, inputs)?;
        if kind(path) == Some(FileKind::SecretKey) {
            bail!(
                "{} holds a secret key, which would be lost; choose another output",
                path.display()
            );
        }
        Ok(output)
    }

    /// The output for a secret key, which only its owner can read.
    pub fn secret(
        path: &Path,
        inputs: impl IntoIterator<Item: AsRef<Path>>,
        replace: bool,
    ) -> Result<Self> {
        let output = Self { secret: true, replace, ..Self::checked(path, inputs)? };
        if path.is_file() && !replace {
            bail!("{} exists; choose another name, or pass --force to replace it", path.display());
        }
        Ok(output)
    }

    fn checked(shown: &Path, inputs: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self> {
        let name = shown.display();
        ensure!(!shown.is_dir(), "cannot write {name}: it is a folder");
        let is_output = |input: &Path| {
            input.is_file() && same_file::is_same_file(input, shown).unwrap_or(false)
        };
        if shown.is_file() && inputs.into_iter().any(|input| is_output(input.as_ref())) {
            bail!("{name} is also an input, which would be lost; choose another output");
        }
        let resolve = || {
            if shown.exists() {
                return Ok(if shown.is_file() { fs::canonicalize(shown)? } else { shown.into() });
            }
            let absolute = std::path::absolute(shown)?;
            let (folder, file) =
                absolute.parent().zip(absolute.file_name()).context("it names no file")?;
            anyhow::Ok(fs::canonicalize(folder)?.join(file))
        };
        let path = resolve().with_context(|| format!("cannot write {name}"))?;
        Ok(Self { shown: shown.into(), path, secret: false, replace: true })
    }

    /// Whether both would end up as one file.
    pub fn collides_with(&self, other: &Self) -> bool {
        self.path == other.path
    }

    /// Writes the whole content to a temporary file, which then takes the output's place.
    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.stage(content)?.commit()
    }

    /// The first half of [`write`](Self::write), for outputs that should appear together.
    pub fn stage(&self, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Staged<'_>> {
        let fill = |file: &File| {
            let capacity = if self.secret { 0 } else { 1 << 16 };
            let mut writer = BufWriter::with_capacity(capacity, Sink(file, self));
            content(&mut writer)?;
            anyhow::Ok(writer.flush()?)
        };
        if self.path.exists() && !self.path.is_file() {
            fill(&File::create(&self.path).with_context(|| self.failure())?)?;
            return Ok(Staged { output: self, temporary: None });
        }
        let temporary = self.temporary().with_context(|| self.failure())?;
        fill(temporary.as_file())?;
        temporary.as_file().sync_all().with_context(|| self.failure())?;
        Ok(Staged { output: self, temporary: Some(temporary) })
    }

    /// It has the mode of the file that it replaces, unless it is for a secret.
    fn temporary(&self) -> io::Result<AtomicWriteFile> {
        let mut options = AtomicWriteFile::options();
        #[cfg(unix)]
        if self.secret {
            use std::os::unix::fs::OpenOptionsExt;
            atomic_write_file::unix::OpenOptionsExt::preserve_mode(options.mode(0o600), false);
        }
        options.open(&self.path)
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.shown.display())
    }
}

impl Staged<'_> {
    pub fn commit(self) -> Result<()> {
        let (Some(temporary), output) = (self.temporary, self.output) else { return Ok(()) };
        if output.replace {
            return temporary.commit().with_context(|| output.failure());
        }
        // Claiming the name first keeps a file that has appeared since the check.
        File::create_new(&output.path).with_context(|| output.failure())?;
        let release = |_: &io::Error| drop(fs::remove_file(&output.path));
        temporary.commit().inspect_err(release).with_context(|| output.failure())
    }
}

/// Names the output in its own errors. Those of work that streams into it pass unchanged.
struct Sink<'a>(&'a File, &'a Output);

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.1.failure()))
        };
        self.0.write(bytes).map_err(named)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
