use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Stack, User};

/// A user's calendars and address books on Radicale, which starts on first use.
#[derive(Clone, Debug)]
pub struct Dav {
    user: User,
    claims_to_schedule: bool,
}

impl User {
    /// Radicale as it comes. The user has no calendar yet.
    pub fn dav(&self) -> Dav {
        Dav { user: self.clone(), claims_to_schedule: false }
    }

    /// A Radicale that says that it sends invitations itself. It does not really send any.
    pub fn scheduling_dav(&self) -> Dav {
        Dav { claims_to_schedule: true, ..self.dav() }
    }
}

impl Dav {
    /// The server's root.
    pub fn url(&self) -> String {
        self.ask(json!({"step": "url"}))
    }

    /// The `POSTROOM_*` variables for this server.
    pub fn env(&self) -> [(&'static str, String); 2] {
        [("POSTROOM_CALDAV", self.url()), ("POSTROOM_CARDDAV", self.url())]
    }

    /// Writes files, unchecked, into a calendar, or into the address book named `contacts`.
    pub fn put(&self, collection: &str, files: &[(&str, &str)]) {
        let files: BTreeMap<_, _> = files.iter().copied().collect();
        self.ask(json!({"step": "put", "collection": collection, "files": files}))
    }

    /// The text of every event, in every calendar.
    pub fn events(&self) -> Vec<String> {
        self.ask(json!({"step": "events"}))
    }

    /// How many requests have named this user's collections.
    pub fn requests(&self) -> usize {
        self.ask(json!({"step": "requests"}))
    }

    fn ask<T: DeserializeOwned>(&self, mut request: Value) -> T {
        request["do"] = "dav".into();
        request["address"] = self.user.address.as_str().into();
        request["claims_to_schedule"] = self.claims_to_schedule.into();
        self.user.stack.ask(request, &[]).0
    }
}

/// What another calendar program finds in iCalendar text, according to Python's `icalendar`.
#[derive(Debug, Deserialize, PartialEq, Eq)]
pub struct ParsedCalendar {
    /// Its METHOD.
    pub method: Option<String>,
    /// Its first 60 occurrences, in order.
    pub occurrences: Vec<ParsedOccurrence>,
}

impl ParsedCalendar {
    /// Parses each text. Panics if one is not valid.
    pub fn of<const N: usize>(texts: [&str; N]) -> [Self; N] {
        Self::all(&texts).try_into().expect("one for each text")
    }

    /// The same for any number of texts.
    pub fn all(texts: &[&str]) -> Vec<Self> {
        Stack::dovecot().ask(json!({"do": "read_calendars", "texts": texts}), &[]).0
    }

    /// The start of each occurrence.
    pub fn starts(&self) -> Vec<&str> {
        self.occurrences.iter().map(|occurrence| occurrence.start.as_str()).collect()
    }
}

/// One time that an event takes place.
#[derive(Debug, Deserialize, PartialEq, Eq)]
pub struct ParsedOccurrence {
    /// Its SUMMARY.
    pub title: String,
    /// `2027-03-15T09:00Z`, or a date.
    pub start: String,
    /// The same for its end.
    pub end: String,
    /// Each attendee's PARTSTAT, by address.
    pub answers: BTreeMap<String, String>,
}
