//! `find_contacts`.

use std::collections::BTreeMap;

use postroom_calendar::Card;
use postroom_mail::{Contact, Correspondent};
use postroom_read::{Findings, fence, one_line};
use schemars::JsonSchema;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{Call, Effect, Reply, Tool, lines};
use crate::text::words;
use crate::{Refusal, sending};

/// Finds a person's address by name, in the address book and in past mail.
#[derive(Deserialize, JsonSchema)]
pub(super) struct FindContacts {
    query: String,
}

impl Tool for FindContacts {
    const NAME: &str = "find_contacts";
    const EFFECT: Effect = Effect::Reads;
    const TAKES_ACCOUNT: bool = true;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let (account, query) = (&call.account, Query::new(&self.query)?);
        let cards = async {
            match &account.dav.address_books {
                Some(books) => books.cards().await,
                None => Ok(Default::default()),
            }
        };
        let (cards, mail) = tokio::join!(cards, account.store.correspondents());
        let (mail, mut notes) = (mail?, String::new());
        let cards = cards.unwrap_or_else(|error| {
            notes += &format!(
                "This is partial: the address book was not read. {}\n",
                Refusal::from(error)
            );
            Default::default()
        });
        if mail.unexamined > 0 {
            notes += &format!(
                "This is partial: call again to look through {} older messages.\n",
                mail.unexamined
            );
        }

        let mut found = query.find(&cards, &mail.people);
        found.retain(|one| one.card.is_some() || !account.owns(&one.email));
        let mut text = match found.len() {
            0 => "Nobody matches. Try less of the name, or ask the person.\n".to_owned(),
            1 => "1 match.\n".to_owned(),
            count @ ..=MOST => {
                format!("{count} matches. If more than one could be meant, ask the person.\n")
            }
            count => format!(
                "{count} matches, of which these are the closest {MOST}. Give more of the name.\n"
            ),
        };
        found.truncate(MOST);
        text += &notes;
        for (one, number) in found.iter().zip(1..) {
            let mut findings = Findings::default();
            findings.plain(&format!("match {number}"), &one.strangers_words());
            if findings.is_flagged() {
                text += &findings.warnings();
                sending::plant(&call.connector, &"a contact's name", findings.contacts(), None)
                    .await?;
            }
            if let Some(other) = found.iter().position(|other| one.borrows_name_of(other)) {
                text += &format!(
                    "warning: match {number} uses the name of match {}, and the user has never written to it.\n",
                    other + 1
                );
            }
        }
        let lines =
            found.iter().zip(1..).map(|(one, number)| format!("{number}. {}\n", one.line()));
        text.extend((!found.is_empty()).then(|| fence(&lines.collect::<String>())));
        Ok(text.into())
    }
}

/// The words of a query, folded.
struct Query(Vec<String>);

/// One address that fits a query.
struct Match<'a> {
    email: String,
    name: &'a str,
    card: Option<&'a Card>,
    mail: Option<&'a Correspondent>,
    /// Every word of the query is a whole word of it: Sam, and not Samantha.
    exact: bool,
}

impl Query {
    fn new(typed: &str) -> Result<Self, Refusal> {
        let words: Vec<_> = words(&fold(typed)).take(20).map(str::to_owned).collect();
        match words.is_empty() {
            true => Err(Refusal::new("query: give a name, or part of a name or address.")),
            false => Ok(Self(words)),
        }
    }

    /// The matches, the likeliest first.
    fn find<'a>(&self, cards: &'a [Card], people: &'a [Correspondent]) -> Vec<Match<'a>> {
        let mut all = BTreeMap::new();
        for (index, card) in cards.iter().enumerate() {
            let none = card.addresses.is_empty().then(String::new);
            for email in card.addresses.iter().map(|email| email.to_lowercase()).chain(none) {
                let key = if email.is_empty() { index.to_string() } else { email.clone() };
                let found = all.entry(key).or_insert_with(|| Match::of(email));
                if found.card.is_none_or(|_| self.fits(card_texts(card)).is_some()) {
                    (found.card, found.name) = (Some(card), &card.name);
                }
            }
        }
        for person in people {
            let name = person.names.iter().find(|name| self.fits([*name, &person.email]).is_some());
            if name.is_some()
                || all.contains_key(&person.email)
                || self.fits([&person.email]).is_some()
            {
                let found = all
                    .entry(person.email.clone())
                    .or_insert_with(|| Match::of(person.email.clone()));
                found.mail = Some(person);
                if found.name.is_empty() {
                    found.name = name.or(person.names.first()).map_or("", String::as_str);
                }
            }
        }

        let mut found: Vec<_> = (all.into_values())
            .filter_map(|one| {
                let names = one.mail.into_iter().flat_map(|mail| &mail.names);
                let texts =
                    one.card.into_iter().flat_map(card_texts).chain(names).chain([&one.email]);
                Some(Match { exact: self.fits(texts)?, ..one })
            })
            .collect();
        found.sort_by(|a, b| {
            (b.is_known(), b.exact)
                .cmp(&(a.is_known(), a.exact))
                .then(b.closeness().total_cmp(&a.closeness()))
        });
        found
    }

    /// Whether every word is a whole word of `texts`, if each at least begins one.
    fn fits<'a>(&self, texts: impl IntoIterator<Item = &'a String>) -> Option<bool> {
        let text: String = texts.into_iter().map(|text| fold(text) + " ").collect();
        // Chinese, Japanese and Korean names have no spaces to find a word by.
        let begins = |wanted: &String| match wanted.chars().all(|c| c >= '\u{1100}') {
            true => text.contains(wanted),
            false => words(&text).any(|word| word.starts_with(wanted)),
        };
        self.0
            .iter()
            .all(begins)
            .then(|| self.0.iter().all(|wanted| words(&text).any(|word| word == wanted)))
    }
}

impl Match<'_> {
    fn of(email: String) -> Self {
        Self { email, name: "", card: None, mail: None, exact: false }
    }

    /// The user has vouched for the address. Anyone can be heard from, under any name.
    fn is_known(&self) -> bool {
        self.card.is_some() || self.mail.is_some_and(|mail| mail.written > 0)
    }

    fn closeness(&self) -> f64 {
        self.mail.map_or(0.0, |mail| mail.closeness) + f64::from(u8::from(self.card.is_some()))
    }

    fn borrows_name_of(&self, other: &Self) -> bool {
        let (own, others) = (fold(self.name), fold(other.name));
        !self.is_known() && other.is_known() && !own.is_empty() && words(&own).eq(words(&others))
    }

    fn strangers_words(&self) -> String {
        let organization = self.card.map_or("", |card| &card.organization);
        format!("{}.\n{organization}.\n{}", self.name, self.email)
    }

    fn line(&self) -> String {
        let who = match self.email.is_empty() {
            true => format!("{} (no address)", lines::field(self.name, 60)),
            false => lines::people(
                &[Contact { name: self.name.to_owned(), email: self.email.clone() }],
                1,
            ),
        };
        let mut sources = Vec::from_iter(self.card.map(|_| "in the address book".to_owned()));
        if let Some(Correspondent { written, heard, last, .. }) = self.mail {
            sources.push(if *written > 0 {
                format!("written to {written}x")
            } else {
                "never written to".into()
            });
            sources.extend((*heard > 0).then(|| format!("heard from {heard}x")));
            sources.push(format!("last {}", last.format("%F")));
        }
        let details = self
            .card
            .into_iter()
            .flat_map(|card| [&card.organization].into_iter().chain(card.phones.iter().take(3)));
        let details =
            details.filter(|detail| !detail.is_empty()).map(|detail| lines::field(detail, 60));
        one_line(
            &[who, sources.join(", ")].into_iter().chain(details).collect::<Vec<_>>().join(" | "),
            700,
        )
    }
}

/// `text` without letter case or accents.
pub(super) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let plain: String =
        text.nfkd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase).collect();
    UNDIVIDED.iter().fold(plain, |text, (letter, plain)| text.replace(*letter, plain))
}

fn card_texts(card: &Card) -> impl Iterator<Item = &String> {
    [&card.name, &card.organization].into_iter().chain(&card.other_names)
}

const MOST: usize = 10;
/// Letters that Unicode does not take apart.
const UNDIVIDED: [(char, &str); 8] = [
    ('ß', "ss"),
    ('æ', "ae"),
    ('œ', "oe"),
    ('ø', "o"),
    ('ł', "l"),
    ('đ', "d"),
    ('ı', "i"),
    ('ς', "σ"),
];
