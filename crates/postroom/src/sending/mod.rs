//! Everything that leaves, and the rules that it must pass.
//!
//! ```text
//! repeats ─┬─ composition ── sources ─┬─ clearance ── approval ── files, size ── dispatch ── follow-up
//!          └─ stored draft ───────────┘
//! ```
//!
//! [`Cleared`] proves that the recipients were judged and that the person agreed, and `dispatch`
//! is the only code that reaches an outbox. An invitation is a composition too, which `meeting`
//! takes through the same steps. `drafting` stores one that is only to be saved, or that may not
//! leave.

mod carried;
mod clearance;
mod composition;
mod dispatch;
mod drafting;
mod finishing;
mod follow_up;
mod likeness;
mod meeting;
mod missing_files;
mod notice;
mod outline;
mod planted;
mod promises;
mod repeats;
mod report;
mod sealing;
mod selection;
mod size;
mod sources;
mod stored_draft;

use schemars::JsonSchema;
use serde::Deserialize;

use clearance::Cleared;
pub(crate) use clearance::{MOST_RECIPIENTS, Outside};
pub(crate) use composition::{Basis, Fields, typed_addresses};
pub(crate) use drafting::save_draft;
pub(crate) use finishing::send;
pub(crate) use meeting::{Announcement, CalendarChange, EventText, announce};
pub(crate) use missing_files::note_malformed_files;
pub(crate) use notice::{post_unsubscription, send_unsubscription};
pub(crate) use planted::{barred_in, plant};
pub(crate) use postroom_files::Attachment as Item;
pub(crate) use sources::fit_attachments_schema;
pub(crate) use stored_draft::send_draft;

/// The two rules that the person can lift.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Overrides {
    /// Only after a refusal names it
    pub(crate) again: bool,
    /// Likewise
    without_attachment: bool,
}

/// Whether `typed` is the word by which a caller removes all that an argument would hold.
fn says_none(typed: &[String]) -> bool {
    matches!(typed, [one] if one.trim().eq_ignore_ascii_case("none"))
}

/// Bare addresses, which are safe to show outside a fence.
fn emails<'a>(addresses: impl IntoIterator<Item = &'a postroom_mail::Address>) -> String {
    addresses.into_iter().map(postroom_mail::Address::email).collect::<Vec<_>>().join(", ")
}
