//! Never quietly without the file.

use std::time::Duration;

use postroom_mail::Address;
use postroom_mail::compose::base_subject;
use postroom_state::Memo;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Overrides;
use super::likeness::Likeness;
use super::promises::promises_a_file;
use super::report::count_files;
use crate::Refusal;
use crate::connector::Connector;
use crate::fingerprint::Fingerprint;

/// Refuses a message that seems to lack a file, unless the caller has said that it is to go so.
pub(super) async fn check(
    connector: &Connector,
    message: &Likeness,
    files: &Tally,
    own_words: &str,
    overrides: Overrides,
) -> Result<Option<Shortfall>, Refusal> {
    let earlier = FileRefusal::of_earlier_tries(connector, message).await?.into_iter();
    let unmet = earlier.map(|(_, refusal)| refusal).filter(|refusal| !refusal.is_met_by(files));
    let shortfall = match unmet.map(|refusal| refusal.files.count).max() {
        Some(meant) => Shortfall::FewerThanTried { has: files.count, meant },
        None if files.count == 0 && promises_a_file(own_words) => Shortfall::Promised,
        None => return Ok(None),
    };
    if !overrides.without_attachment {
        return Err(Refusal::new(format!(
            "{shortfall}. {} Only if the person agrees to send it as it is, call again with \
             withoutAttachment: true.",
            connector.file_routes()
        )));
    }
    Ok(Some(shortfall))
}

/// Ends the rule for `message`, which has been sent, or has been saved with these `files`.
pub(super) async fn settle(
    connector: &Connector,
    message: &Likeness,
    files: Option<&Tally>,
) -> Result<(), Refusal> {
    for (subject, refusal) in FileRefusal::of_earlier_tries(connector, message).await? {
        if files.is_none_or(|files| files.covers(&refusal.files)) {
            connector.state.forget::<FileRefusal>(&subject).await?;
        }
    }
    Ok(())
}

/// What the author of a message wrote. The subject of a reply or a forward is someone else's.
pub(super) fn own_words(subject: &str, body: &str) -> String {
    let subject = if base_subject(subject) == subject.trim() { subject } else { "" };
    format!("{subject}\n{body}")
}

/// Why a message seems to lack a file.
#[derive(Debug, thiserror::Error)]
pub(super) enum Shortfall {
    #[error(
        "it has {}, and a try at this same message with {meant} was just refused over a file",
        count_files(*has)
    )]
    FewerThanTried { has: usize, meant: usize },
    #[error("its text says that a file is attached, and it has none")]
    Promised,
}

impl Shortfall {
    /// A line for the result.
    pub(super) fn note(&self) -> String {
        format!("It went without an attachment, as asked: {self}.\n")
    }

    /// A sentence for the person who is asked.
    pub(super) fn remark(&self) -> String {
        format!("A file may be missing: {self}.")
    }
}

/// A refusal over a file.
#[derive(Serialize, Deserialize)]
pub(super) struct FileRefusal {
    pub(super) message: Likeness,
    /// What it was to carry.
    pub(super) files: Tally,
    /// postroom proposed to spread them over several messages.
    pub(super) split: bool,
}

impl FileRefusal {
    /// Each is kept by itself, so a later try with fewer files does not lower the bar.
    pub(super) async fn note(&self, connector: &Connector) -> Result<(), Refusal> {
        if self.files.count == 0 {
            return Ok(());
        }
        let subject = Fingerprint::of(&(&self.message, &self.files));
        Ok(connector.state.remember(&[subject.as_str()], self).await?)
    }

    async fn of_earlier_tries(
        connector: &Connector,
        message: &Likeness,
    ) -> Result<Vec<(String, Self)>, Refusal> {
        let mut all = connector.state.recall_all::<Self>().await?;
        all.retain(|(_, refusal)| message.is_retry_of(&refusal.message));
        Ok(all)
    }

    fn is_met_by(&self, files: &Tally) -> bool {
        files.covers(&self.files) || self.split && files.count > 0
    }
}

impl Memo for FileRefusal {
    const KIND: &'static str = "missing file";
    const LIFETIME: Duration = Duration::from_mins(15);
}

/// The files of a message.
#[derive(Serialize, Deserialize)]
pub(super) struct Tally {
    pub(super) count: usize,
    /// The [place](crate::connector::Referenced::place) of each that is in a mailbox.
    pub(super) places: Vec<String>,
}

impl Tally {
    pub(super) fn of(count: usize) -> Self {
        Self { count, places: Vec::new() }
    }

    /// Whether it has as many files as `meant`. A message or an archive that has taken the place
    /// of files inside it counts for all of those, since some refusals propose just that.
    fn covers(&self, meant: &Self) -> bool {
        let dropped: Vec<_> =
            meant.places.iter().filter(|old| !self.places.contains(old)).collect();
        let added = self.places.iter().filter(|new| !meant.places.contains(new));
        let held = added.map(|new| dropped.iter().filter(|old| old.starts_with(new)).count());
        self.count + held.map(|files| files.saturating_sub(1)).sum::<usize>() >= meant.count
    }
}

/// Counts a call that was to carry `files`, and could not even be read, as a refusal over a file.
pub(crate) async fn note_malformed_files(
    connector: &Connector,
    arguments: &Map<String, Value>,
    files: &Value,
) -> Result<(), Refusal> {
    let texts = |name: &str| -> Vec<String> {
        let value = arguments.get(name).cloned().unwrap_or_default();
        let spelled = value.as_str().and_then(|text| serde_json::from_str(text).ok());
        spelled
            .or_else(|| Some(vec![value.as_str()?.to_owned()]))
            .or_else(|| serde_json::from_value(value).ok())
            .unwrap_or_default()
    };
    let all = |names: &[&str]| names.iter().flat_map(|name| texts(name)).collect::<Vec<_>>();
    let typed = all(&["to", "cc", "bcc", "attendees"]);
    let recipients: Vec<_> =
        typed.iter().flat_map(|text| Address::parse_list(text).unwrap_or_default()).collect();
    let (subject, body) = (all(&["subject", "title"]), all(&["body", "message", "text"]));

    let mut message = Likeness::new(&recipients, &subject.join(" "), &body.join(" "));
    // `id` names a draft or the message that is answered, as the tool has it.
    if let Some(id) = all(&["id", "inReplyTo", "forwardOf"]).iter().find(|id| !id.is_empty()) {
        message = message.in_thread_of(id).of_draft(id);
    }
    let files = Tally::of(files.as_array().map_or(1, Vec::len));
    FileRefusal { message, files, split: false }.note(connector).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_counts_only_for_the_files_that_it_replaces() {
        let tally = |count, places: &[&str]| Tally {
            count,
            places: places.iter().map(ToString::to_string).collect(),
        };
        let forward = tally(3, &["m/1/", "m/2/"]);
        assert!(tally(2, &["m/"]).covers(&forward));
        assert!(!tally(1, &["m/"]).covers(&forward) && !tally(2, &["other/"]).covers(&forward));
        assert!(!tally(1, &["m/"]).covers(&tally(2, &["m/"])));
    }
}
