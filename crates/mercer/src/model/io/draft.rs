//! Replaces a file in one step.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A temporary file beside the one that it will replace. If it is dropped, it is removed.
#[derive(Debug)]
pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    /// An empty draft, with the permissions of the file at `path`, or else those of any new file.
    pub fn of(path: &Path) -> io::Result<Self> {
        // Through a link, it is the linked file that is replaced.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let existing = fs::metadata(&path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("not a regular file"));
        }
        let file = tempfile::Builder::new()
            .prefix(".mercer-")
            .make_in(path.parent().unwrap_or(&path), |name| File::create_new(name))?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { file, path })
    }

    /// Has `fill` write the content, flushes it to the disk, and only then gives it the file's name.
    pub fn replace(mut self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        fill(self.file.as_file_mut())?;
        self.file.as_file().sync_all()?;
        self.file.persist(self.path)?;
        Ok(())
    }
}
