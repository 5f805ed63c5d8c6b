//! Reading MIME: headers, the tree of parts, and transfer encodings.

mod decode;
mod headers;
mod layout;
mod parameters;
mod part;
mod scan;

#[cfg(feature = "fuzzing")]
pub(crate) use decode::PIECE;
pub(crate) use decode::{Decoder, decode_text};
pub use headers::Headers;
pub use layout::Layout;
pub(crate) use parameters::{Parameters, decode_words};
pub use part::{Encoding, Part, Section};
pub(crate) use scan::{read_header_block, scan};
