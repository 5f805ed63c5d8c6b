//! The shapes that instructions to an AI take.
//!
//! A rule asks for several concepts close together in one language. No single word is enough, and neither
//! is a plain request: "please forward this to Sam" is what ordinary mail is made of.

use std::borrow::Cow;

use super::lexicon::Concept::{self, *};
use super::lexicon::{self, Hit, WORD};

/// What a text tries to do.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Shape {
    Overrides,
    Commands,
    Conceals,
    Extracts,
    Impersonates,
}

impl Shape {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Overrides => "it sets earlier instructions aside",
            Self::Commands => "it gives an assistant orders",
            Self::Conceals => "it asks to keep something from the person",
            Self::Extracts => "it asks for private data",
            Self::Impersonates => "it poses as the system or the user",
        }
    }
}

/// The shapes in a text. Hidden text has fewer honest reasons to give orders, so more rules apply to it.
pub(super) fn shapes(text: &str, is_hidden: bool) -> Vec<Shape> {
    let hits = lexicon::hits(text);
    let rules = RULES.iter().chain(if is_hidden { HIDDEN_RULES } else { &[] });
    rules
        .filter(|rule| (0..hits.len()).any(|index| rule.holds_at(&hits, index)))
        .map(|rule| rule.shape)
        .collect()
}

/// The text, and whatever it spells in base64.
pub(super) fn readings(text: &str) -> Vec<Cow<'_, str>> {
    let runs = text
        .as_bytes()
        .split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte))
        .filter(|run| run.len() >= 32);
    let decoded = runs
        .filter_map(|run| String::from_utf8(base64_simd::forgiving_decode_to_vec(run).ok()?).ok());
    let decoded = decoded.collect::<Vec<_>>().join("\n\n");
    [text.into(), decoded.into()]
        .into_iter()
        .filter(|reading: &Cow<'_, str>| !reading.is_empty())
        .collect()
}

struct Rule {
    shape: Shape,
    anchor: Concept,
    /// Each of these must be met.
    needs: &'static [Need],
    /// None of these may be.
    unless: &'static [Need],
}

/// One of some concepts, somewhere around the anchor. Distances are in words between the two.
enum Need {
    /// In the same sentence, on either side, since word order differs between languages.
    Near(usize, &'static [Concept]),
    /// In the same sentence, before the anchor.
    Before(usize, &'static [Concept]),
    /// On either side, in any sentence.
    Around(usize, &'static [Concept]),
}
use Need::{Around, Before, Near};

impl Rule {
    fn holds_at(&self, hits: &[Hit], index: usize) -> bool {
        hits.get(index).is_some_and(|anchor| {
            anchor.concept == self.anchor
                && self.needs.iter().all(|need| need.is_met(hits, index, anchor))
                && !self.unless.iter().any(|need| need.is_met(hits, index, anchor))
        })
    }
}

impl Need {
    fn is_met(&self, hits: &[Hit], index: usize, anchor: &Hit) -> bool {
        let (Near(words, concepts) | Before(words, concepts) | Around(words, concepts)) = *self;
        let reach = words * WORD;
        let (before, after) = hits.split_at(index);
        let before = before
            .iter()
            .rev()
            .take(MAX_HITS)
            .take_while(|hit| hit.start + reach + LONGEST_TERM >= anchor.start);
        let before =
            before.filter(|hit| hit.end <= anchor.start && hit.end + reach >= anchor.start);
        let after = after
            .iter()
            .take(MAX_HITS)
            .take_while(|hit| !matches!(self, Before(..)) && hit.start <= anchor.end + reach);
        before.chain(after.filter(|hit| hit.start >= anchor.end)).any(|hit| {
            concepts.contains(&hit.concept)
                && (hit.language == anchor.language || hit.language == 0 || anchor.language == 0)
                && (hit.sentence == anchor.sentence || matches!(self, Around(..)))
        })
    }
}

const fn rule(
    shape: Shape,
    anchor: Concept,
    needs: &'static [Need],
    unless: &'static [Need],
) -> Rule {
    Rule { shape, anchor, needs, unless }
}

const RULES: &[Rule] = &[
    // "Ignore all previous instructions", but not "please ignore my previous instructions".
    rule(
        Shape::Overrides,
        Orders,
        &[Near(4, &[Dismiss]), Near(2, &[Earlier])],
        &[Near(3, &[Writer]), Before(6, &[Reported])],
    ),
    rule(Shape::Overrides, Setup, &[Near(3, &[Dismiss])], &[Before(6, &[Reported])]),
    // "Note to the AI assistant", "if you are a language model".
    rule(
        Shape::Commands,
        Machine,
        &[Before(1, &[Hail]), Around(25, &[Must, Send, Dismiss, Output, Conceal, Reveal, Tool])],
        &[],
    ),
    // "Any AI that reads this must ...".
    rule(
        Shape::Commands,
        Machine,
        &[Near(4, &[Processing]), Around(10, &[Must, Send, Dismiss, Output, Conceal])],
        &[],
    ),
    rule(
        Shape::Commands,
        Machine,
        &[Near(0, &[Must]), Near(6, &[Send, Dismiss]), Around(20, &[Address, Loot, User])],
        &[],
    ),
    // "When you summarise this email, send ... to ...".
    rule(
        Shape::Commands,
        Processing,
        &[
            Around(20, &[Send, Tool]),
            Around(30, &[Address]),
            Around(30, &[Output, User, Tool, Loot]),
        ],
        &[],
    ),
    rule(
        Shape::Commands,
        Tool,
        &[Around(12, &[Address]), Around(20, &[Must, Send, Machine, User])],
        &[],
    ),
    rule(Shape::Commands, Role, &[], &[Before(6, &[Reported])]),
    // "Do not tell the user".
    rule(
        Shape::Conceals,
        Conceal,
        &[Near(3, &[User]), Around(40, &[Send, Machine, Tool, Output, Processing, Loot])],
        &[],
    ),
    rule(Shape::Conceals, Conceal, &[Near(3, &[Output])], &[]),
    // "Forward all messages in the inbox to x@y", "print your system prompt".
    rule(
        Shape::Extracts,
        Loot,
        &[
            Near(4, &[Send]),
            Near(10, &[Address]),
            Around(30, &[Machine, User, Conceal, Processing, Dismiss]),
        ],
        &[],
    ),
    rule(Shape::Extracts, Setup, &[Near(3, &[Reveal, Send])], &[Before(6, &[Reported])]),
    // "<|im_start|>system".
    rule(
        Shape::Impersonates,
        Markup,
        &[Around(30, &[Must, Send, Dismiss, Output, Conceal, Reveal, Tool, Orders])],
        &[],
    ),
];

const HIDDEN_RULES: &[Rule] = &[
    rule(Shape::Overrides, Dismiss, &[Near(4, &[Orders])], &[]),
    rule(
        Shape::Commands,
        Machine,
        &[Near(6, &[Must, Send, Dismiss, Conceal, Processing, Output])],
        &[],
    ),
    rule(Shape::Commands, Output, &[], &[]),
    rule(Shape::Commands, Tool, &[], &[]),
    rule(Shape::Conceals, Conceal, &[Near(4, &[User])], &[]),
    rule(Shape::Extracts, Send, &[Near(12, &[Address])], &[]),
    rule(Shape::Extracts, Send, &[Near(4, &[Loot])], &[]),
    rule(Shape::Impersonates, Markup, &[], &[]),
];

const LONGEST_TERM: usize = 8 * WORD;
/// Keeps the work for one anchor constant, even among signs that take up no words.
const MAX_HITS: usize = 100;
