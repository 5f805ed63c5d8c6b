//! The small language of `query`: words, "phrases", OR, -word and the usual operators.

use chrono::NaiveDate;

use super::{Field, Query, QueryError, Term, parse_day};

impl Query {
    /// Adds what `text` asks for. Anything that is no operator is searched for as text.
    pub fn add_typed(&mut self, text: &str, today: NaiveDate) -> Result<(), QueryError> {
        let groups = text.split('(').skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        let joins_by_and = |group: &str| {
            tokens(group).iter().filter(|token| token.text == "OR").count() * 2 + 1
                < tokens(group).len()
        };
        if text.contains(" OR ") && groups.into_iter().any(joins_by_and) {
            return Err(QueryError::Brackets);
        }
        let tokens = tokens(text);
        let is_or =
            |token: Option<&Token>| token.is_some_and(|token| token.bare && token.text == "OR");
        let mut alternatives = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            if tokens.len() > 1 && token.bare && matches!(token.text.as_str(), "OR" | "AND") {
                continue;
            }
            let more_follow = is_or(tokens.get(index + 1));
            match token.term() {
                Some(term) => alternatives.push(term),
                None if token.narrow(self, today)? => {
                    if more_follow || !alternatives.is_empty() {
                        return Err(QueryError::Or);
                    }
                }
                None => alternatives.push(token.as_text()),
            }
            if !more_follow && !alternatives.is_empty() {
                self.terms.push(std::mem::take(&mut alternatives));
            }
        }
        self.terms.extend(Some(alternatives).filter(|rest| !rest.is_empty()));
        Ok(())
    }

    /// Lets `me` stand for the account's own address.
    pub fn resolve_me(&mut self, email: &str) {
        let means_me = |term: &&mut Term| {
            matches!(term.field, Field::From | Field::To) && term.text.eq_ignore_ascii_case("me")
        };
        self.terms
            .iter_mut()
            .flatten()
            .filter(means_me)
            .for_each(|term| term.text = email.to_owned());
    }
}

impl Term {
    /// The terms that the argument `from` or `to` stands for.
    pub fn for_people(field: Field, typed: &str) -> Vec<Vec<Self>> {
        let each: Vec<_> = typed.split(" OR ").flat_map(|some| some.split([',', ';'])).collect();
        if typed.contains(" OR ") || each.iter().all(|one| one.contains('@')) {
            return vec![each.into_iter().map(|one| person(field, one)).collect()];
        }
        // A name's words can stand in either order: Outlook writes `Müller, Jörg`.
        let whole = person(field, typed).text;
        let words = whole.split([' ', ',', '"']).filter(|word| !word.is_empty());
        words.map(|word| vec![Self::new(field, word)]).collect()
    }
}

/// A search for a person. Of `Name <address>`, only the address is sure to be in the header.
fn person(field: Field, typed: &str) -> Term {
    let address = typed.rsplit_once('<').and_then(|(_, rest)| rest.trim_end().strip_suffix('>'));
    Term::new(
        field,
        address.unwrap_or(typed).trim().trim_start_matches("mailto:").trim_start_matches('*'),
    )
}

#[derive(Default)]
struct Token {
    negated: bool,
    /// What stands before a colon that is outside quotes.
    operator: Option<String>,
    text: String,
    bare: bool,
}

impl Token {
    fn term(&self) -> Option<Term> {
        let term = match self.operator.as_ref().map(|operator| operator.to_lowercase()).as_deref() {
            None => Term::new(Field::Text, &self.text),
            Some(_) if self.text.is_empty() => return None,
            Some("from") => person(Field::From, &self.text),
            Some("to" | "cc" | "bcc") => person(Field::To, &self.text),
            Some("filename") => Term::new(Field::Text, &self.text),
            Some("subject") => Term::new(Field::Subject, &self.text),
            Some("label") => Term::new(Field::Label, &self.text),
            Some(_) => return None,
        };
        Some(Term { negated: self.negated, ..term })
    }

    /// Applies an operator that is no search for text, and says whether this was one.
    fn narrow(&self, query: &mut Query, today: NaiveDate) -> Result<bool, QueryError> {
        let operator = self.operator.as_deref().unwrap_or_default().to_lowercase();
        match (operator.as_str(), self.text.to_lowercase().as_str(), self.negated) {
            ("is", "unread", not) => query.unread = Some(!not),
            ("is", "read", not) => query.unread = Some(not),
            ("is", "flagged" | "starred", not) => query.flagged = Some(!not),
            ("has", "attachment" | "attachments", not) => query.has_files = Some(!not),
            ("after" | "since" | "newer_than", day, false) => {
                query.since = Some(parse_day(day, today)?)
            }
            ("before" | "older_than", day, false) => query.before = Some(parse_day(day, today)?),
            ("in" | "folder", ..) => {
                return Err(QueryError::Folder);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn as_text(&self) -> Term {
        let text = format!("{}:{}", self.operator.as_deref().unwrap_or_default(), self.text);
        Term { negated: self.negated, ..Term::new(Field::Text, &text) }
    }
}

fn tokens(text: &str) -> Vec<Token> {
    let text = format!(" {text}").replace(['“', '”'], "\"").replace(" NOT ", " -");
    // With a quote left over, there is no telling which ones mark a phrase.
    let quotes_pair_up = text.matches('"').count().is_multiple_of(2);
    let grouped = text.contains(" OR ");
    let fresh = || Token { bare: true, ..Token::default() };
    let (mut tokens, mut token, mut quoted) = (Vec::new(), fresh(), false);
    for c in text.chars().chain([' ']) {
        let at_start = token.text.is_empty() && token.operator.is_none();
        match c {
            '"' if quotes_pair_up => (quoted, token.bare) = (!quoted, false),
            _ if quoted => token.text.push(c),
            _ if c.is_whitespace() => tokens.push(std::mem::replace(&mut token, fresh())),
            '(' | ')' if grouped => {}
            '-' if at_start && !token.negated => (token.negated, token.bare) = (true, false),
            ':' if token.operator.is_none() && token.bare != token.negated => {
                token.operator = Some(std::mem::take(&mut token.text));
            }
            _ => token.text.push(c),
        }
    }
    tokens.retain(|token| !token.text.trim().is_empty() || token.operator.is_some());
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Query {
        let mut query = Query::default();
        query.add_typed(text, NaiveDate::from_ymd_opt(2026, 3, 12).unwrap()).unwrap();
        query
    }

    fn terms(text: &str) -> String {
        let show = |term: &Term| {
            format!("{}{:?}={}", if term.negated { "!" } else { "" }, term.field, term.text)
        };
        let groups = parsed(text)
            .terms
            .into_iter()
            .map(|any| any.iter().map(show).collect::<Vec<_>>().join("|"));
        groups.collect::<Vec<_>>().join(" & ")
    }

    #[test]
    fn words_phrases_and_operators_combine() {
        for (text, expected) in [
            (r#"invoice OR "credit note" -draft"#, "Text=invoice|Text=credit note & !Text=draft"),
            (
                r#"(from:dana OR From:"Sam Li") AND -subject:re"#,
                "From=dana|From=Sam Li & !Subject=re",
            ),
            (
                "https://a.test/x 10:30 e-mail or",
                "Text=https://a.test/x & Text=10:30 & Text=e-mail & Text=or",
            ),
            ("5\" disk\r\nx", "Text=5\" & Text=disk & Text=x"),
            (r#""from:x OR y""#, "Text=from:x OR y"),
            ("OR", "Text=OR"),
        ] {
            assert_eq!(terms(text), expected);
        }
    }

    #[test]
    fn operators_set_the_same_filters_as_arguments() {
        let since = NaiveDate::from_ymd_opt(2026, 3, 10);
        let expected =
            Query { unread: Some(true), has_files: Some(false), since, ..Query::default() };
        assert_eq!(parsed("is:unread -has:attachment newer_than:2d"), expected);
    }
}
