//! Paths and folders on this computer.

use std::fs::DirBuilder;
use std::io;
use std::path::{Path, PathBuf};

/// Makes `folder`, and any above it that are missing, for this user only.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// `path`, with the user's home folder in place of a leading `~`, which only a shell would expand.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}
