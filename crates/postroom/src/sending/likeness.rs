//! Telling a second try at a message from another message to the same people.

use std::collections::BTreeSet;

use postroom_files::Sha256;
use postroom_mail::Address;
use postroom_mail::compose::base_subject;
use serde::{Deserialize, Serialize};

use crate::text::words;

/// What a message would have in common with a retry of it. It is stored, so it holds no words.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Likeness {
    recipients: BTreeSet<String>,
    /// The id of the message that it answers or forwards.
    thread: Option<String>,
    /// The id of the draft that it edits or sends.
    draft: Option<String>,
    subject: Words,
    body: Words,
}

impl Likeness {
    pub(super) fn new(recipients: &[Address], subject: &str, body: &str) -> Self {
        Self {
            recipients: recipients.iter().map(Address::key).collect(),
            subject: Words::of(base_subject(subject)),
            body: Words::of(&without_pictures(body)),
            ..Self::default()
        }
    }

    pub(super) fn in_thread_of(self, id: &str) -> Self {
        Self { thread: Some(id.trim().to_lowercase()), ..self }
    }

    pub(super) fn of_draft(self, id: &str) -> Self {
        Self { draft: Some(id.trim().to_lowercase()), ..self }
    }

    /// Whether it is another try at `failed`.
    pub(super) fn is_retry_of(&self, failed: &Self) -> bool {
        if self.draft.is_some() && self.draft == failed.draft {
            return true;
        }
        // A draft, or a reply that could not be read, may have had no recipient yet.
        let same_people =
            failed.recipients.is_empty() || !self.recipients.is_disjoint(&failed.recipients);
        if let (Some(thread), Some(failed_thread)) = (&self.thread, &failed.thread) {
            return same_people && thread == failed_thread;
        }
        let (is_untitled, is_wordless) = (self.subject.is_empty(), self.is_wordless());
        let nothing_tells_them_apart =
            !failed.recipients.is_empty() && (is_wordless || is_untitled && failed.is_wordless());
        let (subject, similar_body) = (&self.subject, self.body.shares_most_with(&failed.body));
        // One word in common says little, unless it is all of both.
        let is_telling =
            subject.0.intersection(&failed.subject.0).count() > 1 || subject.0 == failed.subject.0;
        let same_words = subject.shares_most_with(&failed.subject) && (is_telling || similar_body)
            || self.body.repeats(&failed.body)
            || is_untitled && failed.subject.is_empty() && similar_body;
        same_people && (same_words || nothing_tells_them_apart)
    }

    fn is_wordless(&self) -> bool {
        self.subject.is_empty() && self.body.is_empty()
    }
}

/// The words at the start of a text, in no order, each as a digest too short to give it away.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Words(BTreeSet<u16>);

impl Words {
    fn of(text: &str) -> Self {
        let digest = |word: &str| {
            let [first, second, ..] = *Sha256::of(word.to_lowercase()).as_bytes();
            u16::from_be_bytes([first, second])
        };
        Self(words(text).take(MOST_WORDS).map(digest).collect())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether over half of the shorter one is in the other.
    fn shares_most_with(&self, other: &Self) -> bool {
        2 * self.0.intersection(&other.0).count() > self.0.len().min(other.0.len())
    }

    /// Whether it is `earlier` with something added, or with a little changed. A greeting and a
    /// closing alone must not make two short messages the same.
    fn repeats(&self, earlier: &Self) -> bool {
        let shared = self.0.intersection(&earlier.0).count();
        shared >= FEWEST_TELLING_WORDS && shared == earlier.0.len()
            || 10 * shared > 7 * self.0.union(&earlier.0).count()
    }
}

/// A picture that could not be attached is the very thing that a retry leaves out.
fn without_pictures(markdown: &str) -> String {
    let mut pieces = markdown.split("![");
    let start = pieces.next().unwrap_or_default();
    let rests = pieces.map(|piece| piece.split_once(')').map_or(piece, |(_, rest)| rest));
    [start].into_iter().chain(rests).collect::<Vec<_>>().join(" ")
}

const MOST_WORDS: usize = 200;
const FEWEST_TELLING_WORDS: usize = 4;

#[cfg(test)]
mod tests {
    use super::*;

    fn message(to: &str, subject: &str, body: &str) -> Likeness {
        Likeness::new(&[format!("{to}@example.test").parse().unwrap()], subject, body)
    }

    const REPORT: &str = "Hi Sam,\n\nhere are the figures.\n\nBest regards,\nAlice Smith";

    #[test]
    fn a_retry_is_known_through_small_changes() {
        let failed = message("sam", "Q3 report", REPORT);
        for (subject, body) in [
            ("Q3 Report (sorry, no file)", "It would not attach."),
            ("Fwd: q3 report", ""),
            ("The numbers", &format!("{REPORT}\n\nPS: the file follows.")),
            ("", ""),
        ] {
            assert!(message("sam", subject, body).is_retry_of(&failed), "{subject}");
        }
        assert!(message("sam", "Q3 report", "").of_draft("msg_1").is_retry_of(&failed));
    }

    #[test]
    fn another_message_to_the_same_person_is_none() {
        let lunch = "Hi Sam,\n\nlunch at noon?\n\nBest regards,\nAlice Smith";
        let failed = message("sam", "Invoice March", REPORT);
        for (subject, body) in [("Lunch", lunch), ("", "Lunch at noon?"), ("Invoice April", "")] {
            assert!(!message("sam", subject, body).is_retry_of(&failed), "{subject}");
        }
        assert!(!message("sam", "", "Lunch?").is_retry_of(&message("sam", "", REPORT)));
        assert!(
            !message("sam", "Report party", "Friday?")
                .is_retry_of(&message("sam", "Report", REPORT))
        );
        assert!(!message("dana", "Invoice March", REPORT).is_retry_of(&failed));

        let in_thread = |id| message("sam", "Re: Hello", "Yes").in_thread_of(id);
        assert!(in_thread("msg_1").is_retry_of(&in_thread("msg_1")));
        assert!(!in_thread("msg_2").is_retry_of(&in_thread("msg_1")));
    }
}
