//! Turns a stranger's files into text or pictures for a model, safely.

mod container;
mod document;
mod error;
mod fence;
mod flags;
pub mod format;
mod html;
mod office;
mod options;
mod pdf;
mod picture;
mod reading;
mod sandbox;
pub mod table;
mod text;
pub mod tokens;
mod unicode;

pub use document::{Document, Event, Hidden, Hiding, Image, ImageType, InnerFile, Part, Unit};
pub use error::Error;
pub use fence::{fence, one_line};
pub use flags::{Contacts, Findings};
pub use format::read_here;
pub use options::{InvalidPages, Options, Pages};
pub use reading::{Page, Paged, Position, Reading, Shown};
#[cfg(target_os = "linux")]
pub use sandbox::fork_reader;
pub use sandbox::{Share, Source, serve_if_child};
