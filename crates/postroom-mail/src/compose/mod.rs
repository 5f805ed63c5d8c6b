//! Writing mail: from what its author said to the bytes that leave.
//!
//! A [`Text`] is a body in both forms. A [`Letter`] adds headers and files, and becomes an
//! [`Outgoing`] message, whose size is exact and whose files are encoded only as they stream.

mod bulk;
mod draft;
mod folding;
mod foreign;
mod headers;
mod letter;
mod markdown;
mod markup;
mod outgoing;
mod quote;
mod quoting;
mod redaction;
mod reply;
mod style;
mod tags;

pub use folding::QuoteFolder;
pub use letter::{Attachment, CalendarPart, Letter};
pub use markup::{MarkupError, Text, content_id};
pub use outgoing::{Edition, Outgoing, base64_size};
pub use quote::HtmlToText;
pub use quoting::{Loss, Quote};
pub use redaction::Redacted;
pub use reply::{base_subject, forward_subject, reply_subject};
