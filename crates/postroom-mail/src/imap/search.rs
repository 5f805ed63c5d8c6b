//! A [`Query`] as a SEARCH command.

use super::Imap;
use super::command::{Command, is_keyword};
use super::session::{Session, Software};
use super::visit::Visited;
use crate::{Field, Matches, Query, Result, Term};

impl Imap {
    pub(super) async fn search(
        &self,
        folders: &[String],
        query: &Query,
    ) -> Result<Vec<Result<Matches>>> {
        let matches = self.search_in_shares(folders, query).await?;
        // Exchange refuses UTF-8. It can still narrow the search, and the caller judges the rest.
        if is_ascii(query)
            || !matches.iter().any(|found| matches!(found, Err(crate::Error::Refused { .. })))
        {
            return Ok(matches);
        }
        let mut candidates = self.search_in_shares(folders, &widened_to_ascii(query)).await?;
        candidates.iter_mut().flatten().for_each(|found| found.unverified = true);
        Ok(candidates)
    }
}

impl Session {
    pub(super) fn matches(&self, visited: Vec<Result<Visited>>) -> Vec<Result<Matches>> {
        let matches = |visited: Result<Visited>| {
            let visited = visited?;
            visited.check("search")?;
            let capped =
                visited.answers.iter().any(|answer| answer.codes("MESSAGELIMIT").count() > 0)
                    || self.has("UIDONLY") && visited.selected.exists == YAHOO_WINDOW;
            Ok(Matches {
                validity: visited.selected.validity,
                uids: visited.found(),
                unverified: false,
                partial: capped.then(|| "the server shows only its newest messages".to_owned()),
            })
        };
        visited.into_iter().map(matches).collect()
    }

    /// The start of a search whose answer is as short as the server can make it (RFC 4731).
    pub(super) fn search_command(&self, verb: &str) -> Command {
        let search = Command::new(verb);
        if self.has("ESEARCH") { search.syntax("RETURN (ALL)") } else { search }
    }

    /// The search for `query`, among `uids` if they are given.
    pub(super) fn search_for(&self, query: &Query, uids: Option<String>) -> Command {
        let mut search = self.search_command("UID SEARCH");
        search.slow = query.reads_headers();
        // Gmail needs the charset named, and Exchange refuses to hear of it.
        if !is_ascii(query) {
            search = search.syntax("CHARSET UTF-8");
        }
        let keys = [
            uids.map(|uids| format!("UID {uids}")),
            Some("UNDELETED".to_owned()),
            query.since.map(|day| day.format("SENTSINCE %-d-%b-%Y").to_string()),
            query.before.map(|day| day.format("SENTBEFORE %-d-%b-%Y").to_string()),
            query.unread.map(|unread| if unread { "UNSEEN" } else { "SEEN" }.into()),
            query.flagged.map(|flagged| if flagged { "FLAGGED" } else { "UNFLAGGED" }.into()),
        ];
        search = keys.into_iter().flatten().fold(search, Command::syntax);
        if self.is_gmail() && query.has_files == Some(true) {
            search = search.syntax("X-GM-RAW has:attachment");
        }
        match query.thread.filter(|_| self.is_gmail()) {
            Some(thread) => search.syntax(format!("X-GM-THRID {thread}")),
            None => query.terms.iter().fold(search, |search, terms| self.any_of(search, terms)),
        }
    }

    /// OR takes two keys. Halving keeps a long list from nesting deeper than servers allow.
    fn any_of(&self, search: Command, terms: &[Term]) -> Command {
        match terms {
            [] => search.syntax("NOT ALL"),
            [term] => self.term(if term.negated { search.syntax("NOT") } else { search }, term),
            _ => {
                let (left, right) = terms.split_at(terms.len() / 2);
                self.any_of(self.any_of(search.syntax("OR"), left), right)
            }
        }
    }

    fn term(&self, search: Command, Term { field, text, .. }: &Term) -> Command {
        let keys: &[&str] = match field {
            Field::Text if self.is_gmail() => {
                return search.syntax("X-GM-RAW").text(&gmail_term(text));
            }
            Field::Label if self.is_gmail() => return search.syntax("X-GM-LABELS").folder(text),
            Field::Label if is_keyword(text) => return search.syntax("KEYWORD").syntax(text),
            Field::Label => return search.syntax("NOT ALL"),
            Field::Text => &["TEXT"],
            // Exchange's own keys look at display names only.
            Field::From if self.software == Software::Exchange => &["OR FROM", "HEADER FROM"],
            Field::To if self.software == Software::Exchange => {
                &["OR TO", "OR CC", "OR HEADER TO", "HEADER CC"]
            }
            // The same matches a fifth sooner, since no address is parsed.
            Field::From if self.software == Software::Dovecot => &["HEADER FROM"],
            Field::From => &["FROM"],
            Field::To => &["OR TO", "OR CC", "BCC"],
            Field::Subject => &["SUBJECT"],
            Field::MessageId => &["HEADER MESSAGE-ID"],
            Field::Parent => &["OR HEADER REFERENCES", "HEADER IN-REPLY-TO"],
        };
        keys.iter().fold(search, |search, key| search.syntax(key).text(text))
    }
}

/// One of Gmail's operators, such as `older_than:2d`, stays one. Anything else is a phrase.
fn gmail_term(text: &str) -> String {
    match text.split_once(':') {
        Some((operator, _)) if GMAIL_OPERATORS.contains(&operator) && !text.contains(' ') => {
            text.into()
        }
        _ => format!("\"{}\"", text.replace('"', " ")),
    }
}

fn is_ascii(query: &Query) -> bool {
    query.terms.iter().flatten().all(|term| term.text.is_ascii())
}

/// A query in ASCII that finds at least all that `query` does.
fn widened_to_ascii(query: &Query) -> Query {
    let terms = query.terms.iter().filter(|any| any.iter().all(|term| term.text.is_ascii()));
    Query { terms: terms.cloned().collect(), ..query.clone() }
}

const GMAIL_OPERATORS: &[&str] = &[
    "bcc",
    "category",
    "cc",
    "deliveredto",
    "filename",
    "has",
    "in",
    "is",
    "larger",
    "list",
    "newer_than",
    "older_than",
    "rfc822msgid",
    "size",
    "smaller",
];

/// Yahoo shows this many of a folder's messages to a client that has not enabled UIDONLY.
const YAHOO_WINDOW: u32 = 10_000;
