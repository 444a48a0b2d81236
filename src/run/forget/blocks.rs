//! The file of `import` blocks. Once the marks are gone, nothing could write it again.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};

pub struct BlocksFile {
    path: PathBuf,
    text: String,
}

impl BlocksFile {
    /// `None` if an earlier run has written it, and a run that `resumes` could only write less.
    pub fn at(path: &Path, text: String, resumes: bool) -> Result<Option<Self>> {
        if path == Path::new("-") {
            let message = "--terraform needs a file, because the plan goes to standard output";
            return Err(Error::hinted(message, "pass a name such as imports.tf"));
        }
        if path.symlink_metadata().is_err() {
            let path = path.to_owned();
            return Ok(Some(Self { path, text }));
        }
        let found = path
            .is_file()
            .then(|| std::fs::read_to_string(path).ok())
            .flatten();
        let holds_all = |found: &String| {
            text.split("\nimport")
                .all(|block| found.contains(id_or_all(block)))
        };
        match found.is_some_and(|found| found == text || (resumes && holds_all(&found))) {
            true => Ok(None),
            false => Err(Error::hinted(
                format!("{} exists, and eksup does not overwrite it", path.display()),
                "pass another name to --terraform",
            )),
        }
    }

    /// It appears whole or not at all.
    pub fn write(&self) -> Result<()> {
        let write = || -> io::Result<()> {
            let path = std::path::absolute(&self.path)?;
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            let mut draft = builder.tempfile_in(path.parent().unwrap_or(&path))?;
            draft.write_all(self.text.as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist_noclobber(&path)?;
            Ok(())
        };
        write().map_err(|error| Error::unwritable(&self.path, error))
    }
}

/// A block's name can depend on the blocks before it, and its id does not.
fn id_or_all(block: &str) -> &str {
    block.split_once("  id = ").map_or(block, |(_, id)| id)
}
