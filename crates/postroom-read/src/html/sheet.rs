//! The rules of `<style>` elements, as a wide screen in light mode would apply them.
//!
//! Selectors made of names, classes and ids are understood, alone or under ancestors; others are passed
//! over. The rules for one name and the names in one rule are capped, so matching an element takes
//! constant time.

use std::borrow::Cow;
use std::collections::HashMap;

use super::style::Style;

#[derive(Default)]
pub(super) struct Sheet {
    /// Numbers each `name`, `.class` and `#id` that a selector mentions.
    keys: HashMap<String, Key>,
    entries: Vec<Entry>,
    rules_seen: usize,
}

pub(super) type Key = usize;

#[derive(Default)]
struct Entry {
    /// The rules whose selector ends in this key.
    rules: Vec<Rule>,
    /// How many open elements have it.
    open: usize,
}

struct Rule {
    subject: Vec<Key>,
    ancestors: Vec<Key>,
    /// Specificity, then order.
    rank: (usize, usize),
    layers: [Style; 2],
}

impl Sheet {
    /// Collects the rules first, since a sheet also styles what comes before it.
    pub(super) fn of(html: &str) -> Self {
        let mut sheet = Self::default();
        let mut rest = html;
        while let Some((_, tag)) = rest.split_once('<') {
            rest = tag;
            if tag.starts_with("!--") {
                rest = tag.split_once("-->").map_or("", |(_, after)| after);
            } else if starts_with_style(tag) {
                let content = tag.split_once('>').map_or("", |(_, content)| content);
                let is_end =
                    |&index: &usize| content.get(index + 2..).is_some_and(starts_with_style);
                let (css, after) = content.split_at(
                    memchr::memmem::find_iter(content.as_bytes(), "</")
                        .find(is_end)
                        .unwrap_or(content.len()),
                );
                sheet.add(
                    &plain_css(&css.to_ascii_lowercase()).replace("<!--", "").replace("-->", ""),
                );
                rest = after;
            }
        }
        sheet
    }

    /// The keys of an element that some selector mentions.
    pub(super) fn keys(&self, name: &str, classes: &str, id: &str) -> Vec<Key> {
        if self.keys.is_empty() {
            return Vec::new();
        }
        let marked = classes
            .split_ascii_whitespace()
            .map(|class| format!(".{class}"))
            .chain((!id.is_empty()).then(|| format!("#{id}")));
        let marked = marked.filter_map(|key| self.keys.get(&key));
        self.keys.get(name).into_iter().chain(marked).take(MAX_KEYS).copied().collect()
    }

    /// The normal and the `!important` style of an element with these keys.
    pub(super) fn style(&self, keys: &[Key]) -> [Style; 2] {
        let is_open = |key: &Key| self.entries.get(*key).is_some_and(|entry| entry.open > 0);
        let candidates =
            keys.iter().filter_map(|&key| self.entries.get(key)).flat_map(|entry| &entry.rules);
        let mut rules: Vec<_> = candidates
            .filter(|rule| {
                rule.subject.iter().all(|key| keys.contains(key))
                    && rule.ancestors.iter().all(is_open)
            })
            .collect();
        rules.sort_by_key(|rule| rule.rank);
        rules.iter().fold(
            Default::default(),
            |[normal, important], Rule { layers: [over, important_over], .. }| {
                [normal.under(over), important.under(important_over)]
            },
        )
    }

    /// Records that an element with these keys has opened (1) or closed (-1).
    pub(super) fn count_open(&mut self, keys: &[Key], change: isize) {
        for &key in keys {
            if let Some(entry) = self.entries.get_mut(key) {
                entry.open = entry.open.saturating_add_signed(change);
            }
        }
    }

    fn add(&mut self, css: &str) {
        let mut skipped_depth = 0;
        let mut selectors = None;
        for piece in css.split_inclusive(['{', '}']) {
            if let Some(prelude) = piece.strip_suffix('{') {
                let prelude = prelude.rsplit(';').next().unwrap_or_default().trim();
                if skipped_depth > 0
                    || (prelude.starts_with('@') && !holds_on_a_wide_screen(prelude))
                {
                    skipped_depth += 1;
                } else if !prelude.starts_with('@') {
                    selectors = Some(prelude);
                }
            } else if skipped_depth > 0 {
                skipped_depth -= 1;
            } else if let Some(selectors) = selectors.take() {
                let layers = Style::parse(piece.trim_end_matches('}'));
                selectors.split(',').for_each(|selector| self.add_rule(selector, layers));
            }
        }
    }

    fn add_rule(&mut self, selector: &str, layers: [Style; 2]) {
        // Mail writes `td[class=x]` for `td.x`, to get round an old fault of Yahoo's.
        let selector =
            selector.replace("[class=", ".").replace("[class~=", ".").replace(['"', '\'', ']'], "");
        let is_plain = |letter: char| {
            letter.is_alphanumeric() || letter.is_whitespace() || "-_.#>".contains(letter)
        };
        if self.rules_seen >= MAX_RULES || selector.len() > 200 || !selector.chars().all(is_plain) {
            return;
        }
        self.rules_seen += 1;
        let (mut ancestors, mut subject, mut specificity) = (Vec::new(), Vec::new(), 0);
        for compound in selector.replace('>', " ").split_whitespace() {
            ancestors.append(&mut subject);
            for key in compound.replace('.', " .").replace('#', " #").split_whitespace() {
                specificity += if key.starts_with('#') {
                    10_000
                } else {
                    1 + 99 * usize::from(key.starts_with('.'))
                };
                subject.push(self.key(key));
            }
        }
        if let Some(entry) = subject.last().and_then(|&key| self.entries.get_mut(key))
            && entry.rules.len() < MAX_RULES_PER_KEY
            && subject.len() + ancestors.len() <= MAX_KEYS
        {
            entry.rules.push(Rule {
                subject,
                ancestors,
                rank: (specificity, self.rules_seen),
                layers,
            });
        }
    }

    fn key(&mut self, name: &str) -> Key {
        *self.keys.entry(name.to_owned()).or_insert_with(|| {
            self.entries.push(Entry::default());
            self.entries.len() - 1
        })
    }
}

/// CSS without its comments and with its escapes resolved, since both can disguise a property.
pub(super) fn plain_css(css: &str) -> Cow<'_, str> {
    let mut kept = String::new();
    let mut rest = css;
    while let Some(index) = rest.find(['/', '\\']) {
        let (code, special) = rest.split_at(index);
        kept.push_str(code);
        rest = if let Some(comment) = special.strip_prefix("/*") {
            comment.split_once("*/").map_or("", |(_, after)| after)
        } else if let Some(escape) = special.strip_prefix('\\') {
            let (digits, after) =
                escape.split_at(escape.bytes().take(6).take_while(u8::is_ascii_hexdigit).count());
            let letter = u32::from_str_radix(digits, 16).ok().and_then(char::from_u32);
            kept.extend(letter.map(|letter| letter.to_ascii_lowercase()));
            after.strip_prefix(' ').unwrap_or(after)
        } else {
            kept.push('/');
            special.split_at(1).1
        };
    }
    if rest.len() == css.len() { css.into() } else { (kept + rest).into() }
}

fn starts_with_style(tag: &str) -> bool {
    tag.get(..5).is_some_and(|name| name.eq_ignore_ascii_case("style"))
}

fn holds_on_a_wide_screen(at_rule: &str) -> bool {
    at_rule.starts_with("@media")
        && !["max-", "print", "dark", "-ms-", "yahoo"].iter().any(|other| at_rule.contains(other))
}

const MAX_KEYS: usize = 12;
const MAX_RULES: usize = 10_000;
const MAX_RULES_PER_KEY: usize = 32;
