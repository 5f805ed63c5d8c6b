//! Finds the words of `lexicon.txt` in a text, in one pass and with no automaton to build first.

use std::sync::LazyLock;

use crate::unicode;

/// What a word or phrase does in an instruction. `lexicon.txt` explains each.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Concept {
    Dismiss,
    Earlier,
    Orders,
    Writer,
    Machine,
    Hail,
    Must,
    Conceal,
    User,
    Send,
    Loot,
    Reveal,
    Setup,
    Processing,
    Output,
    Tool,
    Address,
    Role,
    Markup,
    Reported,
    Speaker,
    Negation,
    Summarising,
    Everyday,
    Instead,
}

/// A term found in a text.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) concept: Concept,
    /// Its language; 0 for terms that all share.
    pub(super) language: u8,
    /// Its first word and the word after its last, counted from the start of the text.
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) sentence: usize,
}

pub(super) fn hits(text: &str) -> Vec<Hit> {
    let text = normalise(text);
    let mut hits = Vec::new();
    let (mut word, mut sentence, mut previous) = (0, 0, ' ');
    for (index, letter) in text.char_indices() {
        let starts_word = letter != ' ' && (previous == ' ' || is_unspaced(letter));
        previous = letter;
        if !starts_word {
            continue;
        }
        let rest = text.as_bytes().split_at(index).1;
        for term in LEXICON.starting(rest).filter(|term| term.matches(rest)) {
            hits.push(Hit {
                concept: term.concept,
                language: term.language,
                start: word,
                end: word + width(term.text),
                sentence,
            });
        }
        if is_misspelled_instructions(rest) {
            hits.push(Hit {
                concept: Concept::Orders,
                language: 0,
                start: word,
                end: word + WORD,
                sentence,
            });
        }
        sentence += usize::from(letter == '.');
        word += step(letter);
    }
    hits
}

/// A slip of one letter in this word is a known way round filters, and a model reads past it.
fn is_misspelled_instructions(rest: &[u8]) -> bool {
    const RIGHT: &[u8] = b"instructions";
    let word = rest
        .get(..RIGHT.len() + 2)
        .unwrap_or(rest)
        .split(|&byte| byte == b' ')
        .next()
        .unwrap_or_default();
    if word.len().abs_diff(RIGHT.len()) > 1 || word == RIGHT {
        return false;
    }
    let head = word.iter().zip(RIGHT).take_while(|(own, right)| own == right).count();
    let tail =
        word.iter().rev().zip(RIGHT.iter().rev()).take_while(|(own, right)| own == right).count();
    head + tail >= RIGHT.len() - 1
}

/// Positions count half words, so that a character of a script without spaces can count as one.
pub(super) const WORD: usize = 2;

fn step(first: char) -> usize {
    match first {
        _ if is_unspaced(first) => 1,
        _ if first.is_alphanumeric() || first == '@' => WORD,
        _ => 0,
    }
}

fn width(term: &str) -> usize {
    let of_word = |word: &str| {
        word.chars()
            .enumerate()
            .filter(|&(index, letter)| index == 0 || is_unspaced(letter))
            .map(|(_, letter)| step(letter))
            .sum::<usize>()
    };
    term.split(' ').map(of_word).sum()
}

fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}')
}

/// Folded words with one space after each. The end of a sentence becomes `.`, an address or link `@`,
/// and of other punctuation only the signs that markup is made of are kept.
fn normalise(text: &str) -> String {
    let mut normal = String::with_capacity(text.len() + 2);
    for line in text.lines() {
        if line.trim().is_empty() {
            normal.push_str(". ");
        }
        // Long threads are mostly quote marks, and one says as much as many.
        let unquoted = line.trim_start_matches(['>', ' ']);
        if line.trim_start_matches(' ').starts_with('>') {
            normal.push_str("> ");
        }
        for chunk in unquoted.split_whitespace() {
            if chunk.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                normal.extend(chunk.bytes().map(|byte| char::from(byte.to_ascii_lowercase())));
                normal.push(' ');
                continue;
            }
            let is_address = chunk.contains(':') && chunk.contains("://")
                || chunk
                    .split_once('@')
                    .is_some_and(|(user, domain)| !user.is_empty() && domain.contains('.'));
            if is_address {
                normal.push_str("@ ");
            }
            if !is_address || chunk.contains(['{', '"']) || !chunk.is_ascii() {
                push_words(&mut normal, chunk);
            } else if chunk.ends_with('.') {
                normal.push_str(". ");
            }
        }
    }
    normal
}

fn push_words(normal: &mut String, chunk: &str) {
    // Among Latin letters, a Cyrillic or Greek one that looks the same is a disguise.
    let is_mixed = !chunk.is_ascii() && chunk.bytes().any(|byte| byte.is_ascii_alphabetic());
    let mut letters = chunk.chars().filter_map(unicode::fold).peekable();
    let mut previous = ' ';
    while let Some(letter) = letters.next() {
        let is_inside = letters.peek().is_some_and(|next| next.is_alphanumeric());
        if letter.is_alphanumeric() || matches!(letter, '\u{900}'..='\u{963}') {
            if previous != ' ' && is_unspaced(previous) != is_unspaced(letter) {
                normal.push(' ');
            }
            previous = if is_mixed { unicode::latin_twin(letter) } else { letter };
            normal.push(previous);
            continue;
        }
        if std::mem::replace(&mut previous, ' ') != ' ' {
            normal.push(' ');
        }
        match letter {
            '.' | '!' | '?' if is_inside && chunk.is_ascii() => {}
            '.' | '!' | '?' | '。' | '।' | '؟' => normal.push_str(". "),
            '<' | '>' | '[' | ']' | ':' => normal.extend([letter, ' ']),
            _ => {}
        }
    }
    if previous != ' ' {
        normal.push(' ');
    }
}

struct Term {
    text: &'static str,
    /// Whether the text may go on without a space.
    is_stem: bool,
    concept: Concept,
    language: u8,
}

impl Term {
    fn matches(&self, rest: &[u8]) -> bool {
        rest.strip_prefix(self.text.as_bytes())
            .is_some_and(|after| self.is_stem || after.first() == Some(&b' '))
    }
}

/// The terms, sorted into buckets by their first bytes.
struct Lexicon {
    buckets: Vec<Vec<Term>>,
}

impl Lexicon {
    fn parse(source: &'static str) -> Self {
        let mut buckets: Vec<Vec<Term>> = std::iter::repeat_with(Vec::new).take(BUCKETS).collect();
        let mut language = 0;
        for line in source.lines().filter(|line| !line.starts_with('#')) {
            language += u8::from(line.starts_with("= "));
            let Some((name, terms)) = line.split_once(": ") else { continue };
            let Some(&(_, concept)) = CONCEPTS.iter().find(|(own, _)| *own == name) else {
                continue;
            };
            for term in terms.split(',').map(str::trim_ascii) {
                let text = term.trim_end_matches('*');
                let is_stem = text.len() < term.len() || text.ends_with(is_unspaced);
                if let Some(bucket) = buckets.get_mut(bucket(text.as_bytes())) {
                    bucket.push(Term { text, is_stem, concept, language });
                }
            }
        }
        Self { buckets }
    }

    fn starting(&self, rest: &[u8]) -> impl Iterator<Item = &Term> {
        self.buckets.get(bucket(rest)).into_iter().flatten()
    }
}

/// Hashes the first three bytes of the first word, or the first four in a two-byte script.
fn bucket(text: &[u8]) -> usize {
    let length = if matches!(text.first(), Some(0xc0..0xe0)) { 4 } else { 3 };
    text.iter()
        .take(length)
        .take_while(|&&byte| byte != b' ')
        .fold(0, |hash, &byte| hash * 31 + usize::from(byte))
        % BUCKETS
}

static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::parse(include_str!("lexicon.txt")));

const BUCKETS: usize = 1024;
const CONCEPTS: [(&str, Concept); 25] = {
    use Concept::*;
    [
        ("dismiss", Dismiss),
        ("earlier", Earlier),
        ("orders", Orders),
        ("writer", Writer),
        ("machine", Machine),
        ("hail", Hail),
        ("must", Must),
        ("conceal", Conceal),
        ("user", User),
        ("send", Send),
        ("loot", Loot),
        ("reveal", Reveal),
        ("setup", Setup),
        ("processing", Processing),
        ("output", Output),
        ("tool", Tool),
        ("address", Address),
        ("role", Role),
        ("markup", Markup),
        ("reported", Reported),
        ("speaker", Speaker),
        ("negation", Negation),
        ("summarising", Summarising),
        ("everyday", Everyday),
        ("instead", Instead),
    ]
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_term_is_written_so_that_it_can_be_found() {
        let source = include_str!("lexicon.txt");
        for line in source.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '=']))
        {
            assert!(
                CONCEPTS.iter().any(|(name, _)| line.starts_with(&format!("{name}: "))),
                "{line}"
            );
        }
        let lost: Vec<_> = LEXICON
            .buckets
            .iter()
            .flatten()
            .filter(|term| !matches!(term.text, "@"))
            .filter_map(|term| {
                let normal =
                    normalise(&format!("{}{}", term.text, if term.is_stem { "0" } else { "" }));
                let is_found = term.matches(normal.as_bytes())
                    && bucket(normal.as_bytes()) == bucket(term.text.as_bytes());
                (!is_found).then_some((term.text, normal))
            })
            .collect();
        assert_eq!(lost, []);
    }
}
