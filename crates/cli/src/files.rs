//! Reading cipherblas files, and writing any file so that a failure loses nothing.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cipherblas::{BlockReader, FileKind, Plan};
use tempfile::NamedTempFile;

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

pub fn load_plan(path: &Path) -> Result<Plan> {
    load(path, |file| Plan::read_from(file))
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

/// A complete output that is not yet in place. Dropping it leaves no trace.
pub struct Staged<'a> {
    output: &'a Output,
    /// `None` for a device or a pipe, which is written directly.
    temporary: Option<NamedTempFile>,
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

    /// Writes the whole content under a temporary name, and then renames it.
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

    /// A file beside the output. It starts with mode 0600, which only a secret keeps.
    fn temporary(&self) -> Result<NamedTempFile> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        if !self.secret {
            let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
            builder.permissions(fs::metadata(&self.path).map_or(usual, |old| old.permissions()));
        }
        Ok(builder
            .prefix(".cipherblas")
            .tempfile_in(self.path.parent().context("it names no file")?)?)
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.shown.display())
    }
}

impl Staged<'_> {
    pub fn commit(self) -> Result<()> {
        let (Some(temporary), output) = (self.temporary, self.output) else { return Ok(()) };
        let renamed = match output.replace {
            true => temporary.persist(&output.path),
            false => temporary.persist_noclobber(&output.path),
        };
        renamed.map(drop).map_err(|failed| failed.error).with_context(|| output.failure())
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
