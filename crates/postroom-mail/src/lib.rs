//! Mailboxes, outboxes and message composition, none of which holds a file in memory.
//!
//! - A [`Mailbox`] is the small set of batched steps that [`Imap`] and [`Maildir`] each provide.
//! - A [`Store`] builds on one what a caller wants: folders by role, paged searches, bodies,
//!   threads and decoded files.
//! - A [`compose::Letter`] becomes an [`compose::Outgoing`] message of known size, which an
//!   [`Outbox`] delivers in steps, so that the caller always knows whether it went.
//!
//! Nothing here connects until it is asked for something, and nothing here knows MCP.

mod address;
mod blob;
mod budget;
pub mod compose;
mod error;
mod folder;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod imap;
mod mailbox;
mod maildir;
pub mod mime;
pub mod net;
mod outbox;
pub mod provider;
mod query;
mod store;
mod uids;

pub use address::{Address, AddressError, Contact};
pub use budget::Limit;
pub use error::{Error, Result};
pub use folder::{Counts, Folder, Role};
pub use imap::Imap;
pub use mailbox::{
    Change, Fetched, Flags, Known, Locator, Mailbox, Matches, Newest, Summary, Want,
};
pub use maildir::Maildir;
pub use outbox::{Envelope, Handover, MaildirOutbox, Outbox, Smtp, Verdict};
pub use query::{Field, Query, QueryError, Term, parse_day, parse_end};
pub use store::{
    Body, Correspondent, Correspondents, Download, Gap, Message, Page, Position, Scope, Store,
    Thread, Total, files_in,
};
pub use uids::UidSet;
