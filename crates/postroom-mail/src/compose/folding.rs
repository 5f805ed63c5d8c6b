//! Folding the quotes that a thread repeats.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use super::quote::{begins_history, is_attribution, is_framing};

/// Remembers what a thread has said, and folds later quotes of it.
///
/// Runs of words are compared, since quoting wraps lines anew. A quoted line that was altered,
/// or whose source is missing from the thread, stays.
#[derive(Default)]
pub struct QuoteFolder {
    said: HashSet<u64>,
    hasher: RandomState,
}

impl QuoteFolder {
    /// `text` with one short line for each stretch that only repeats earlier messages, and
    /// nothing for such a stretch at its end. Messages must be given in order.
    pub fn fold(&mut self, text: &str) -> String {
        let lines: Vec<_> = text.lines().collect();
        let (mut kept, mut in_history, mut folding) = (Vec::new(), false, false);
        let (mut rest, mut new) = (lines.as_slice(), Vec::new());
        while let Some((line, after)) = rest.split_first() {
            in_history |= begins_history(rest);
            let quoted = in_history || line.starts_with('>');
            let words = words(line);
            let was_said = quoted && self.has_said(&words);
            if !was_said {
                new.extend(words);
            }
            let repeats = was_said
                || is_attribution(rest)
                || quoted && is_framing(line)
                || folding && line.trim().is_empty();
            if !repeats {
                kept.extend(folding.then_some(FOLDED).into_iter().chain([*line]));
            }
            (folding, rest) = (repeats, after);
        }

        let runs = (1..=RUN).flat_map(|length| new.windows(length));
        self.said.extend(runs.map(|run| self.hasher.hash_one(run)));
        kept.join("\n").trim_end().to_owned()
    }

    fn has_said(&self, words: &[&str]) -> bool {
        words
            .windows(words.len().clamp(1, RUN))
            .all(|run| self.said.contains(&self.hasher.hash_one(run)))
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

const RUN: usize = 4;
const FOLDED: &str = "> […]";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_already_said_is_folded() {
        let mut folder = QuoteFolder::default();
        let first = "Can we meet on Tuesday at ten?\nThe price is 400 euros.";
        assert_eq!(folder.fold(first), first);

        let rewrapped = "Yes.\n\nOn Mon, 4 Jan 2027, Dana wrote:\n> Can we meet on\n> Tuesday at ten? The price\n> is 400 euros.";
        assert_eq!(folder.fold(rewrapped), "Yes.");

        let outlook =
            "Fine.\n\nFrom: Dana\nSent: Monday\nTo: Sam\n\nCan we meet on Tuesday at ten?";
        assert_eq!(folder.fold(outlook), "Fine.");

        let altered = "> Can we meet on Tuesday at ten?\nNo.\n> The price is 900 euros.";
        assert_eq!(folder.fold(altered), "> […]\nNo.\n> The price is 900 euros.");
    }
}
