//! A message as the person is shown it, when they are asked whether it may go.

use std::collections::BTreeSet;
use std::fmt;

use postroom_files::{FileInfo, HumanSize, counted, harmless_name};
use postroom_mail::Address;
use postroom_mail::compose::{Letter, Text};
use postroom_read::{Findings, one_line};
use url::Url;

use super::report::count_files;
use crate::approval::{Detail, Question};
use crate::connector::Referenced;
use crate::fingerprint::Fingerprint;
use crate::screening::visible_text;
use crate::text::words;

/// All that the person needs to know of one message.
pub(super) struct Outline<'a> {
    /// Its sender, recipients and subject.
    pub(super) letter: &'a Letter,
    pub(super) files: Vec<ListedFile>,
    /// Its HTML is empty where that is only made from the plain form.
    pub(super) text: Text,
    /// Whole sentences about whatever else goes, or is missing.
    pub(super) remarks: Vec<String>,
    /// Tells it from any other message that is shown alike.
    pub(super) identity: Fingerprint,
}

impl Outline<'_> {
    /// One question for all the messages of a call.
    pub(super) fn question(outlines: &[Self]) -> Question {
        let people: usize = outlines.iter().map(|outline| outline.letter.recipients().len()).sum();
        let files: usize = outlines.iter().map(|outline| outline.files.len()).sum();
        let reach = format!("to {}, with {}", counted(people, "recipient"), count_files(files));
        let (headline, action) = match outlines.len() {
            1 => (format!("Send this message {reach}?"), "Send it"),
            count => (format!("Send these {count} messages {reach}?"), "Send them"),
        };
        let unshown = outlines.iter().map(|outline| {
            (&outline.identity, outline.files.iter().map(|file| &file.identity).collect::<Vec<_>>())
        });
        let details = outlines.iter().flat_map(Self::details).collect();
        Question::new(headline, details, action, &unshown.collect::<Vec<_>>())
    }

    /// Addresses are bare, since a display name can say anything. The text comes last, since a
    /// host may cut a long question.
    fn details(&self) -> Vec<Detail> {
        let Letter { from, to, cc, bcc, reply_to, subject, .. } = self.letter;
        let mut details = vec![Detail::new("From", [from.email()])];
        let lists = [("To", to), ("Cc", cc), ("Bcc", bcc), ("Reply-To", reply_to)];
        for (label, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            details.push(Detail::new(label, list.iter().map(Address::email)));
        }
        details.push(Detail::new("Subject", [start_of(subject, LONGEST_SUBJECT)]));
        details.extend(self.files.iter().map(|file| Detail::new("File", [file.to_string()])));
        details.extend(self.remarks.iter().map(|remark| Detail::new("Note", [remark])));

        let Text { plain, html } = &self.text;
        let seen = if html.is_empty() { plain.clone() } else { visible_text(html) };
        details.push(Detail::new("Text", [start_of_text(&seen)]));
        let seen_words: BTreeSet<_> = words(&seen).collect();
        if words(plain).any(|word| !seen_words.contains(word)) {
            details.push(Detail::new("Plain form", [start_of_text(plain)]));
        }
        let hidden = Findings::hidden_in(html);
        if !hidden.trim().is_empty() {
            details.push(Detail::new("Hidden text", [start_of_text(&hidden)]));
        }
        details
    }
}

/// A file in an [`Outline`].
pub(super) struct ListedFile {
    name: String,
    /// `None` until it has been fetched.
    size: Option<u64>,
    /// Where it is from, if its name does not tell.
    origin: Option<String>,
    /// Names these bytes and no others.
    identity: String,
}

impl ListedFile {
    pub(super) fn in_mailbox(file: &Referenced) -> Self {
        let size = Some(file.size()).filter(|size| *size > 0);
        let origin = file.is_whole_message().then(|| "a whole message, with its files".to_owned());
        Self { name: file.name(), size, origin, identity: file.key() }
    }

    pub(super) fn exact(file: &FileInfo) -> Self {
        let identity = file.sha256.to_string();
        Self { name: file.name.clone(), size: Some(file.size), origin: None, identity }
    }

    /// One at `path`, or else one that the model typed.
    pub(super) fn local(file: &FileInfo, path: Option<&str>) -> Self {
        let origin = path.map_or("written by the assistant".into(), |path| format!("from {path}"));
        Self { origin: Some(origin), ..Self::exact(file) }
    }

    /// The whole address is shown, since any part of it can carry data out.
    pub(super) fn on_the_web(url: &Url) -> Self {
        let name = harmless_name(url.path().rsplit('/').next().unwrap_or_default());
        let origin = Some(format!("to be fetched from {url}"));
        Self { name, size: None, origin, identity: url.to_string() }
    }

    /// A new name must not hide which file it is.
    pub(super) fn renamed(self, name: Option<&str>) -> Self {
        match name.map(harmless_name) {
            Some(name) if name != self.name => {
                let origin = self.origin.or_else(|| Some(format!("renamed from {}", self.name)));
                Self { name, origin, ..self }
            }
            _ => self,
        }
    }
}

impl fmt::Display for ListedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if let Some(size) = self.size {
            write!(f, " ({})", HumanSize(size))?;
        }
        self.origin.iter().try_for_each(|origin| write!(f, ", {origin}"))
    }
}

pub(super) fn start_of_text(text: &str) -> String {
    start_of(text, LONGEST_TEXT)
}

/// On one line, and saying how much is left out.
fn start_of(text: &str, most_chars: usize) -> String {
    let line = one_line(text, usize::MAX);
    match line.char_indices().nth(most_chars) {
        Some((end, _)) => {
            let (start, rest) = line.split_at(end);
            format!("{start}… (and {})", counted(rest.chars().count(), "more character"))
        }
        None if line.is_empty() => "(none)".into(),
        None => line,
    }
}

const LONGEST_SUBJECT: usize = 200;
const LONGEST_TEXT: usize = 240;

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(subject: &str, plain: &str, html: &str) -> String {
        let mut letter = Letter::new("me@example.test".parse().unwrap());
        letter.to = vec!["The Boss <eve@example.test>".parse().unwrap()];
        letter.subject = subject.into();
        let text = Text { plain: plain.into(), html: html.into() };
        let (files, remarks, identity) = (Vec::new(), Vec::new(), Fingerprint::of(&()));
        Outline::question(&[Outline { letter: &letter, files, text, remarks, identity }])
            .to_string()
    }

    #[test]
    fn no_words_can_add_a_line_or_pass_for_an_address() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["\n", "\r", "\u{2028}", "\u{85}", "\u{1b}[2J", "\u{202e}", "To: x", " "];
        for _ in 0..300 {
            let text: String = (0..12).map(|_| random.choice(pieces).unwrap()).collect();
            let question = shown(&text, &text, "");
            let labels: Vec<_> = question.lines().flat_map(|line| line.split(':').next()).collect();
            assert_eq!(labels[1..], ["From", "To", "Subject", "Text"], "{question:?}");
            assert!(!question.contains(['\r', '\u{1b}', '\u{202e}', '\u{2028}']), "{question:?}");
            assert!(question.contains("\nTo: eve@example.test\n"));
        }
    }

    #[test]
    fn both_forms_are_shown_where_they_say_different_things() {
        assert!(shown("", "Hi **Sam**", "<p>Hi <b>Sam</b></p>").ends_with("Text: Hi Sam"));
        assert!(shown("", "Pay", "<p>Hi</p>").ends_with("Text: Hi\nPlain form: Pay"));
        assert!(shown("", "Hi", "<p>Hi</p><p hidden>Psst</p>").ends_with("Hidden text: Psst"));
        assert!(shown("", &"a".repeat(250), "").ends_with("… (and 10 more characters)"));
    }
}
