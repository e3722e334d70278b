//! Every read and write of a file.

mod interrupt;
mod read;
mod write;

use std::path::Path;

#[cfg(feature = "cli")]
pub use interrupt::defer_signals_while_writing;
pub(crate) use read::{bytes, read, read_at_most, read_each, unreadable};
pub use write::write_files;
pub(crate) use write::{check_outputs, write, write_all};

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
