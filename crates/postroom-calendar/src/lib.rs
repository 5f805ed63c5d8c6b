//! CalDAV calendars, CardDAV address books and the invitations that go with them.
//!
//! - A [`Document`] is one event as iCalendar, with all its occurrences and exceptions. It keeps
//!   the lines that it does not understand.
//! - A change to one is first a [`Plan`]: the document to store, and the [`Notice`]s that others
//!   are due. Making a plan touches nothing, so the caller can judge it before anything leaves.
//! - [`Calendars`] lists, fetches and stores documents, and [`AddressBooks`] reads cards.
//!
//! Nothing here connects until it is asked for something, sends mail or knows MCP.

mod change;
mod dav;
mod document;
mod error;
mod event;
mod free;
mod occurrences;
mod rule;
mod time;
mod zone;

pub use change::{Edit, Method, Notice, Plan, Planner, Seen};
pub use dav::{AddressBooks, AddressFilter, Calendars, Card, Listing, Password, Server, Stored};
pub use document::Document;
pub use error::{Error, Result};
pub use event::{Answer, Event, Person};
pub use free::free_spans;
pub use occurrences::Occurrence;
pub use time::{Span, Time};
pub use zone::Zone;
