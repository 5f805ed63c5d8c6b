//! Tells a text that promises a file from one that only talks about one.
//!
//! A false alarm teaches a model to pass the override every time, so a clause counts only if it
//! says that this message carries something, or asks its reader to open what it carries.

mod languages;

use languages::{LANGUAGES, Language};

/// Whether some clause says that this very message carries a file.
pub(super) fn promises_a_file(words: &str) -> bool {
    let own_lines = words.lines().filter(|line| !line.trim_start().starts_with('>'));
    own_lines.map(str::to_lowercase).any(|line| {
        let tokens = tokens(&line);
        let words: Vec<_> = tokens.split_whitespace().collect();
        let mut spoken =
            LANGUAGES.iter().filter(|one| one.stems.iter().any(|stem| line.contains(stem)));
        spoken.any(|language| {
            words.split(|word| CLAUSE_ENDS.contains(word)).any(|clause| language.promises(clause))
        })
    })
}

impl Language {
    fn promises(&self, clause: &[&str]) -> bool {
        let first_end = |patterns: &[&str], words: &[&str]| {
            patterns.iter().filter_map(|pattern| find(pattern, words)).min()
        };
        first_end(self.claims, clause).is_some_and(|end| {
            first_end(&[self.not_after], clause.split_at(end).0).is_none()
                && first_end(self.not_with, clause).is_none()
        })
    }
}

/// Where the first match of `pattern` in `words` ends. [`Language`] says how patterns are written.
fn find(pattern: &str, words: &[&str]) -> Option<usize> {
    let slots: Vec<_> = pattern.split_whitespace().collect();
    match slots.as_slice() {
        ["^", slots @ ..] => end_of(slots, words, 0),
        slots => (0..words.len()).find_map(|start| end_of(slots, words, start)),
    }
}

fn end_of(slots: &[&str], words: &[&str], at: usize) -> Option<usize> {
    match slots {
        [] => Some(at),
        ["$", ..] => (at == words.len()).then_some(at),
        ["..", rest @ ..] => (at..=at + LONGEST_GAP).find_map(|next| end_of(rest, words, next)),
        [slot, rest @ ..] => {
            let word = words.get(at)?;
            let fits = slot.split('/').any(|choice| match choice.strip_suffix('*') {
                Some(start) => word.starts_with(start),
                // Chinese and Japanese put no spaces between words.
                None if choice.starts_with(|c| c >= '\u{3000}') => word.contains(choice),
                None => *word == choice,
            });
            fits.then(|| end_of(rest, words, at + 1))?
        }
    }
}

/// The words of `line`, with a `.` where a clause ends, and `?` and `:` as words of their own.
fn tokens(line: &str) -> String {
    let (mut tokens, mut chars) = (String::new(), line.chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '.' if chars.peek().is_some_and(|next| next.is_alphanumeric()) => tokens.push(c),
            '?' | '？' => tokens += " ? . ",
            ':' | '：' => tokens += " : . ",
            '.' | ',' | ';' | '!' | '(' | ')' | '–' | '—' | '。' | '，' | '、' | '；' | '！' =>
            {
                tokens += " . ";
            }
            '\'' | '’' => tokens.push('\''),
            _ => tokens.push(if c.is_alphanumeric() { c } else { ' ' }),
        }
    }
    tokens.replace("n't", " not").replace('\'', " ")
}

const CLAUSE_ENDS: &[&str] = &[".", "but", "so", "aber", "mais", "pero", "maar"];
const LONGEST_GAP: usize = 5;

#[cfg(test)]
mod tests {
    use super::*;

    /// The false alarms and the misses among sentences that are labelled `+` or `-`.
    fn mistakes(labelled: &str) -> [Vec<&str>; 2] {
        [("- ", true), ("+ ", false)].map(|(label, wrong)| {
            let sentences = labelled.lines().filter_map(|line| line.strip_prefix(label));
            sentences.filter(|sentence| promises_a_file(sentence) == wrong).collect()
        })
    }

    #[test]
    fn a_promise_of_a_file_is_told_from_talk_about_one() {
        assert_eq!(mistakes(include_str!("promises/tuning.txt")), [[""; 0]; 2]);
    }

    #[test]
    fn sentences_that_the_rules_never_saw_are_mostly_told_too() {
        let [false_alarms, misses] = mistakes(include_str!("promises/held_out.txt"));
        assert!(false_alarms.len() <= 5 && misses.len() <= 15, "{false_alarms:#?} {misses:#?}");
    }

    #[test]
    fn a_quoted_promise_is_someone_elses() {
        assert!(!promises_a_file("> I have attached the invoice.\nGot it."));
        assert!(promises_a_file("> Where is it?\nI have attached the invoice."));
    }
}
