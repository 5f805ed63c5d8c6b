//! Turns a stranger's files into text or pictures for a model, safely.

mod document;
mod error;
pub mod format;
mod office;
mod options;
mod pdf;
mod picture;
pub mod table;

pub use document::{Document, Event, Hidden, Hiding, Image, ImageType, InnerFile, Part, Unit};
pub use error::Error;
pub use format::read_here;
pub use options::{InvalidPages, Options, Pages};
