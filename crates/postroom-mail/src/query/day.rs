//! Days as people and models write them.

use chrono::{Datelike, Days, Months, NaiveDate};

use super::QueryError;

/// The day that `typed` means, or an error where it could mean two.
pub fn parse_day(typed: &str, today: NaiveDate) -> Result<NaiveDate, QueryError> {
    let text = typed.trim().to_lowercase();
    let mut readings: Vec<_> = relative(&text, today).into_iter().collect();
    let text = without_decoration(&text);
    let parsed = FORMATS.iter().filter_map(|format| NaiveDate::parse_from_str(&text, format).ok());
    // chrono splits runs of digits as it likes, and takes a two-digit year as it stands.
    readings.extend(
        parsed.filter(|day| text.split(' ').any(|word| word == day.format("%Y").to_string())),
    );
    // IMAP has four digits for a year.
    readings.retain(|day| (1..=9999).contains(&day.year()));
    readings.dedup();

    // With dots, the day comes first wherever dates are written so.
    match readings.as_slice() {
        [day] => Ok(*day),
        [day_first, _] if typed.contains('.') => Ok(*day_first),
        [one, other, ..] => Err(QueryError::AmbiguousDay(typed.to_owned(), *one, *other)),
        [] => Err(QueryError::NoDay(typed.to_owned(), today)),
    }
}

/// The first day that lies wholly after `typed`, or that day itself if it has no time.
pub fn parse_end(typed: &str, today: NaiveDate) -> Result<NaiveDate, QueryError> {
    let day = parse_day(typed, today)?;
    let clock = typed.find(':').and_then(|colon| typed.get(colon.checked_sub(2)?..colon + 3));
    let past_midnight = clock.is_some_and(|clock| clock.contains(|c| matches!(c, '1'..='9')));
    Ok(day.succ_opt().filter(|_| past_midnight).unwrap_or(day))
}

fn relative(text: &str, today: NaiveDate) -> Option<NaiveDate> {
    let (span, ahead) = match (text, text.strip_prefix("in ")) {
        ("today" | "now", _) => ("0 d", false),
        ("yesterday", _) => ("1 d", false),
        ("tomorrow", _) => ("1 d", true),
        (_, Some(span)) => (span, true),
        (_, None) => {
            let span = text.trim_end_matches(" ago");
            (["last ", "past ", "-"].iter().fold(span, |t, p| t.trim_start_matches(p)), false)
        }
    };
    let (count, unit) = span.split_at(span.find(|c: char| !c.is_ascii_digit())?);
    let count: u32 =
        if count.is_empty() { 1 } else { count.parse().ok().filter(|count| *count < 10_000)? };
    let (days, months) = match unit.trim().trim_start_matches("a ").trim_end_matches('s') {
        "d" | "day" => (count, 0),
        "w" | "week" => (count * 7, 0),
        "m" | "month" => (0, count),
        "y" | "year" => (0, count * 12),
        _ => return None,
    };
    let (days, months) = (Days::new(days.into()), Months::new(months));
    match ahead {
        true => today.checked_add_days(days)?.checked_add_months(months),
        false => today.checked_sub_days(days)?.checked_sub_months(months),
    }
}

/// The day's three fields with spaces between them: no weekday, ordinal ending or time.
fn without_decoration(text: &str) -> String {
    let date = match text.split_once(':') {
        Some((before, _)) => {
            before.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches(['t', ' '])
        }
        None => text,
    };
    let words = date
        .split(|c: char| " ,./-年月日".contains(c))
        .filter(|word| !word.is_empty() && *word != "of");
    let words =
        words.filter(|word| word.parse::<chrono::Weekday>().is_err()).map(|word| match word {
            "sept" => "sep",
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
                word.trim_end_matches(char::is_alphabetic)
            }
            _ => word,
        });
    match words.collect::<Vec<_>>().as_slice() {
        [digits] if digits.len() == 8 => {
            [0..4, 4..6, 6..8].map(|field| digits.get(field).unwrap_or("")).join(" ")
        }
        // A month stands for its first day.
        [year, month] if year.parse::<u16>().is_ok_and(|year| year > 999) => {
            format!("{year} {month} 1")
        }
        [month, year] if month.starts_with(char::is_alphabetic) => format!("1 {month} {year}"),
        fields => fields.join(" "),
    }
}

const FORMATS: &[&str] = &["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %B %Y", "%B %d %Y"];

#[cfg(test)]
mod tests {
    use super::*;

    fn day(typed: &str) -> Result<String, String> {
        let today = NaiveDate::from_ymd_opt(2026, 3, 12).unwrap();
        parse_day(typed, today).map(|day| day.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn one_day_has_many_spellings() {
        for typed in [
            "2026-03-05",
            "2026/3/5",
            "20260305",
            "2026-03-05T23:00:00-05:00",
            "2026-03-05 10:00",
            "5.3.2026",
            "05-Mar-2026",
            "Thursday, March 5th, 2026",
            "Thu, 5 Mar 2026 10:00:00 +0100",
            "2026年3月5日",
            "7 days ago",
            "last week",
            "7d",
        ] {
            assert_eq!(day(typed).as_deref(), Ok("2026-03-05"), "{typed}");
        }
        for typed in ["2026-03", "March 2026"] {
            assert_eq!(day(typed).as_deref(), Ok("2026-03-01"), "{typed}");
        }
        assert_eq!(
            [day("25/03/2026"), day("3/25/2026")],
            [Ok("2026-03-25".into()), Ok("2026-03-25".into())]
        );
    }

    #[test]
    fn a_day_may_lie_ahead() {
        for (typed, expected) in
            [("Tomorrow", "2026-03-13"), ("in 2 weeks", "2026-03-26"), ("in a month", "2026-04-12")]
        {
            assert_eq!(day(typed).as_deref(), Ok(expected));
        }
        assert!(day("next week").unwrap_err().contains("today is Thursday 2026-03-12"));
    }

    #[test]
    fn a_day_that_could_be_two_or_none_is_refused() {
        assert!(day("03/05/2026").unwrap_err().contains("2026-05-03 or 2026-03-05"));
        for typed in [
            "2026-02-30",
            "5/3/26",
            "March 5",
            "2026",
            "soon",
            "",
            "3000 years ago",
            "in 9000 years",
        ] {
            assert!(day(typed).unwrap_err().contains("YYYY-MM-DD"), "{typed}");
        }
    }
}
