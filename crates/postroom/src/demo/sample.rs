//! The sample mailbox: a Maildir in a temporary folder. Its people are made up.

use std::path::PathBuf;

use anyhow::Result;
use chrono::{Days, Local};
use postroom_calendar::{Edit, Person, Planner, Zone};
use postroom_files::Spool;
use postroom_mail::compose::{Attachment, CalendarPart, Letter, Text};
use postroom_mail::net::Secret;
use postroom_mail::{Flags, Mailbox, Maildir};
use tempfile::TempDir;

use crate::settings::{AccountSettings, Policy, Route, Settings};

/// A mailbox, an outbox and a home folder that go when this is dropped.
pub(crate) struct Sample(TempDir);

impl Sample {
    pub(super) const OWNER: &str = "you@example.com";

    pub(crate) async fn create() -> Result<Self> {
        let sample = Self(TempDir::with_prefix("postroom-demo-")?);
        let mailbox = Maildir::create(sample.mailbox())?;
        for folder in ["Sent", "Drafts", "Archive", "Trash"] {
            mailbox.create_folder(folder).await?;
        }
        for (from, subject, body) in MAIL {
            let mut letter = Letter::new(from.parse()?);
            letter.to = vec![Self::OWNER.parse()?];
            letter.subject = (*subject).to_owned();
            letter.text = Text::authored(body, None, &[])?;
            if subject.starts_with("Invoice") {
                let file =
                    Spool::from_bytes(&super::invoice::pdf()?, "invoice-2041.pdf", None).await?;
                letter.attachments.push(Attachment { file, content_id: None });
            }
            if let Some(title) = subject.strip_prefix("Invitation: ") {
                letter.calendar = invitation(letter.from.email(), title)?;
            }
            mailbox.append("INBOX", &Flags::default(), &letter.seal()?).await?;
        }
        Ok(sample)
    }

    /// The person's own rules hold here too, and none of their accounts or state is touched.
    pub(crate) fn settings(&self) -> Result<Settings> {
        let account = AccountSettings {
            address: Self::OWNER.parse()?,
            aliases: Vec::new(),
            signature: None,
            user: None,
            secret: Secret::Password(String::new()),
            imap: Route::Maildir(self.mailbox()),
            smtp: Some(Route::Maildir(self.outbox())),
            dav: Default::default(),
        };
        let policy = Policy::default().overridden()?;
        Ok(Settings {
            accounts: vec![account],
            policy,
            ca_file: None,
            home: self.home(),
            database_url: None,
        })
    }

    pub(super) fn mailbox(&self) -> PathBuf {
        self.0.path().join("mailbox")
    }

    pub(super) fn outbox(&self) -> PathBuf {
        self.0.path().join("outbox")
    }

    pub(super) fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }
}

/// For ten in the morning, a week from now.
fn invitation(organizer: &str, title: &str) -> Result<Option<CalendarPart>> {
    let person = |address: &str| Person { address: address.to_owned(), ..Person::default() };
    let planner = Planner { me: person(organizer), home: Zone::system(), server_schedules: false };
    let edit = Edit {
        title: Some(title.to_owned()),
        start: Some(format!("{}T10:00", Local::now().date_naive() + Days::new(7))),
        location: Some("The print shop".to_owned()),
        attendees: Some(vec![person(Sample::OWNER)]),
        ..Edit::default()
    };
    let notice = planner.create("proofs@harbourprint.example", &edit)?.notices.pop();
    Ok(notice.map(|notice| CalendarPart { method: notice.method.name(), text: notice.text }))
}

/// Sender, subject and body, oldest first.
const MAIL: &[(&str, &str, &str)] = &[
    (
        "Town Library <notices@library.example>",
        "Your reservation is ready",
        "The book that you reserved is at the front desk until **Friday**.",
    ),
    (
        "Noor Haddad <noor@harbourprint.example>",
        "Invitation: Summer proofs",
        "Come and see the proofs before we print.\n\nNoor",
    ),
    (
        "Dana Reyes <dana@harbourprint.example>",
        "Invoice 2041 for the catalogues",
        "Hello,\n\nHere is our invoice for the spring catalogues and posters.\n\nDana",
    ),
    (
        "Sam Okafor <sam@example.com>",
        "Closing the books",
        "I am closing the quarter today. Could you send me the printer's invoice?\n\nSam",
    ),
];
