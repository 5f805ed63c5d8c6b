//! Never quietly without the file.

use std::time::Duration;

use postroom_mail::Address;
use postroom_state::Memo;
use rmcp::model::JsonObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dispatch::count_files;
use super::promises::promises_a_file;
use crate::Refusal;
use crate::connector::Connector;
use crate::tools::Call;

/// A refusal over a file, filed under each recipient and under the message being answered.
#[derive(Serialize, Deserialize)]
pub(super) struct FileRefusal {
    /// What the message was to carry.
    pub(super) files: Tally,
    /// postroom proposed to spread them over several messages.
    pub(super) split: bool,
}

impl Memo for FileRefusal {
    const KIND: &'static str = "file refusal";
    const LIFETIME: Duration = Duration::from_secs(15 * 60);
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

/// What refusals over files are filed under.
pub(super) struct Audience(Vec<String>);

impl Audience {
    pub(super) fn of(recipients: &[Address], parent: Option<&str>) -> Self {
        Self(recipients.iter().map(Address::key).chain(parent.map(str::to_lowercase)).collect())
    }

    pub(super) async fn note(
        &self,
        connector: &Connector,
        refusal: FileRefusal,
    ) -> Result<(), Refusal> {
        // A later try with fewer files, refused in its turn, does not lower the bar.
        let earlier = self.expected(connector).await?.map(|earlier| earlier.files);
        let files = earlier.filter(|files| files.count > refusal.files.count);
        let refusal = FileRefusal { files: files.unwrap_or(refusal.files), split: refusal.split };
        Ok(connector.state.remember(&self.0, &refusal).await?)
    }

    /// What a message with these files and these words of its own seems to lack.
    pub(super) async fn shortfall(
        &self,
        connector: &Connector,
        files: &Tally,
        words: &str,
    ) -> Result<Option<String>, Refusal> {
        let is_met = |refusal: &FileRefusal| {
            files.covers(&refusal.files) || refusal.split && files.count > 0
        };
        Ok(match self.expected(connector).await?.filter(|refusal| !is_met(refusal)) {
            Some(refusal) => Some(format!(
                "it has {}, and a message to the same recipients with {} was just refused over a file",
                count_files(files.count),
                refusal.files.count
            )),
            None => (files.count == 0 && promises_a_file(words))
                .then(|| "its text says that a file is attached, and it has none".into()),
        })
    }

    pub(super) async fn forget(&self, connector: &Connector) -> Result<(), Refusal> {
        for subject in &self.0 {
            connector.state.forget::<FileRefusal>(subject).await?;
        }
        Ok(())
    }

    async fn expected(&self, connector: &Connector) -> Result<Option<FileRefusal>, Refusal> {
        let all = connector.state.recall_all::<FileRefusal>().await?.into_iter();
        Ok(all
            .filter(|(subject, _)| self.0.contains(subject))
            .map(|(_, refusal)| refusal)
            .max_by_key(|refusal| refusal.files.count))
    }
}

/// Counts a call that was to carry `files`, and could not even be read, as a refusal over a file.
pub(crate) async fn note_malformed_files(
    call: &Call,
    arguments: &JsonObject,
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
    let typed = ["to", "cc", "bcc"].map(texts).concat();
    let recipients: Vec<_> =
        typed.iter().flat_map(|text| Address::parse_list(text).unwrap_or_default()).collect();
    let parent = ["id", "inReplyTo"].map(texts).concat().pop();
    let files = Tally::of(files.as_array().map_or(1, Vec::len));
    let refusal = FileRefusal { files, split: false };
    Audience::of(&recipients, parent.as_deref()).note(&call.connector, refusal).await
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
