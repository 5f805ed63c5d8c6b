//! CalDAV (RFC 4791) and CardDAV (RFC 6352).

mod budget;
mod calendars;
mod cards;
mod discover;
mod http;
mod xml;

pub use calendars::{Calendars, Listing, Stored};
pub use cards::{AddressBooks, Card};
pub use http::{AddressFilter, Password, Server};
