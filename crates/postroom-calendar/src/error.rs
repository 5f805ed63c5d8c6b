//! What can go wrong, grouped by whose fault it is.

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// A failure of a calendar or an address book. No message holds text from an event.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Error {
    // The connection.
    #[error("a DAV address must be https, or http on this computer, with no password in it")]
    Address,
    #[error("no password was sent: {0}")]
    NoPassword(String),
    #[error("{server} is not at an address that this service may reach")]
    OutOfReach { server: String },
    #[error("{server} cannot be reached: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("{server} points to another site, {other}, which was not given the password")]
    OtherSite { server: String, other: String },
    #[error("{server} did not answer ({cause}), so it is unknown whether the change was made")]
    Interrupted { server: String, cause: String },
    #[error("{server} broke its protocol: {fault}")]
    Garbled { server: String, fault: &'static str },
    #[error("the server's answer is beyond postroom's limit of {0}")]
    OverBudget(&'static str),

    // The server's decisions.
    #[error("{server} refused the login of {user}")]
    Login { server: String, user: String },
    #[error("{server} offers no {service} for this login")]
    NotOffered { server: String, service: &'static str },
    #[error("the server refused the request with HTTP status {0}")]
    Refused(u16),
    #[error("the event was not found: it has been deleted")]
    Gone,
    #[error("someone else has changed the event meanwhile, and their change was kept")]
    Conflict,

    // What the caller gave.
    #[error("{0:?} is no time zone; give a name such as Europe/Berlin")]
    UnknownZone(String),
    #[error("{0:?} is no date or time; write it as 2027-03-15 or 2027-03-15T09:30")]
    NoTime(String),
    #[error("{time} does not exist in {zone}: the clocks skip it. Give another time")]
    Skipped { time: String, zone: String },
    #[error("{time} happens twice in {zone}: the clocks go back. Give {first} or {second}")]
    Twice { time: String, zone: String, first: String, second: String },
    #[error("the end is not after the start")]
    EndBeforeStart,
    #[error("start and end must both be dates, for whole days, or both have a time")]
    MixedTimes,
    #[error("a new event needs its {0}")]
    Missing(&'static str),
    #[error("the recurrence cannot be used: {0}")]
    Recurrence(&'static str),
    #[error(
        "the series starts at {0}, and this start would drop its first occurrences. To move one, \
         give its occurrence; to move all, give a start on the first day; to start later, give \
         the recurrence too"
    )]
    LaterStart(String),
    #[error("the event has no occurrence at {0}")]
    NoOccurrence(String),
    #[error("the event has several occurrences on {0}; give the start time too")]
    SeveralOccurrences(String),
    #[error("only its organiser can change this event")]
    NotOrganizer,
    #[error("this is the user's own event, not an invitation")]
    NotInvited,

    // What someone else wrote.
    #[error("the event is malformed: {0}")]
    Malformed(&'static str),
    #[error("the calendar holds a newer version of this event than the message does")]
    Outdated,
    #[error("the calendar holds this event under another organiser than the message names")]
    OtherOrganizer,
    #[error("the answer is not from one of the event's attendees")]
    NotAttendee,
}
