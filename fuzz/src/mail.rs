//! What people and models type for mail.

use chrono::NaiveDate;
use postroom_mail::compose::{QuoteFolder, Text, base_subject, reply_subject};
use postroom_mail::{Address, Field, Query, Term, parse_day, parse_end};

/// An address is safe in a command, and as it is shown it can lead to no other mailbox.
pub(crate) fn addresses(typed: &str) {
    for address in Address::parse_list(typed).unwrap_or_default() {
        let is_syntax = |c: char| c.is_control() || c.is_whitespace() || "<>,;\"".contains(c);
        assert!(!address.email().contains(is_syntax));
        assert_eq!(Address::new("", address.email()).as_ref(), Ok(&address));
        if let Ok(again) = Address::parse_list(&address.to_string()) {
            assert_eq!(again, [address]);
        }
    }
}

/// No term holds a control character, and a day reads back as it is written.
pub(crate) fn query(typed: &str) {
    let today = NaiveDate::from_ymd_opt(2027, 3, 31).unwrap();
    let mut query = Query { terms: Term::for_people(Field::From, typed), ..Query::default() };
    if query.add_typed(typed, today).is_ok() {
        assert!(query.terms.iter().all(|any| !any.is_empty()));
        assert!(query.terms.iter().flatten().all(|term| !term.text.contains(char::is_control)));
    }
    if let Ok(day) = parse_day(typed, today) {
        assert_eq!(parse_day(&day.to_string(), today), Ok(day));
        assert!((0..=1).contains(&(parse_end(typed, today).unwrap() - day).num_days()));
    }
}

/// HTML that was let by loads nothing when it is parsed again, and a quote is part of its text.
pub(crate) fn body(typed: &str) {
    if let Ok(text) = Text::authored(typed, None, &[]) {
        Text::authored("", Some(&text.html), &[]).unwrap();
    }
    let text = Text { plain: typed.to_owned(), html: typed.to_owned() };
    assert!(typed.starts_with(text.own_words()));
    assert!(text.quote(str::to_owned).is_none_or(|quote| typed.ends_with(&quote.plain)));
    assert_eq!(base_subject(&reply_subject(typed)), base_subject(typed));

    let mut folder = QuoteFolder::default();
    for _ in 0..2 {
        assert!(folder.fold(typed).lines().count() <= typed.lines().count());
    }
}
