//! Days as people and models write them, and times as results show them.

use chrono::{DateTime, Days, Local, Months, NaiveDate, Utc};

use crate::Refusal;

/// The day that `typed` means, or a refusal where it could mean two.
pub(super) fn parse_day(typed: &str, today: NaiveDate) -> Result<NaiveDate, Refusal> {
    let text = typed.trim().to_lowercase();
    let mut readings: Vec<_> = relative(&text, today).into_iter().collect();
    let text = without_decoration(&text);
    let parsed = FORMATS.iter().filter_map(|format| NaiveDate::parse_from_str(&text, format).ok());
    // chrono splits runs of digits as it likes, and takes a two-digit year as it stands.
    readings.extend(
        parsed.filter(|day| text.split(' ').any(|word| word == day.format("%Y").to_string())),
    );
    readings.dedup();

    // With dots, the day comes first wherever dates are written so.
    match readings.as_slice() {
        [day] => Ok(*day),
        [day_first, _] if typed.contains('.') => Ok(*day_first),
        [one, other, ..] => Err(Refusal::new(format!(
            "{typed:?} could be {one} or {other}. Write it as YYYY-MM-DD."
        ))),
        [] => Err(Refusal::new(format!(
            "{typed:?} is not a date. Write YYYY-MM-DD, or such as \"7 days ago\"."
        ))),
    }
}

/// The first day that lies wholly after `typed`, or that day itself if it has no time.
pub(super) fn parse_end(typed: &str, today: NaiveDate) -> Result<NaiveDate, Refusal> {
    let day = parse_day(typed, today)?;
    let clock = typed.find(':').and_then(|colon| typed.get(colon.checked_sub(2)?..colon + 3));
    let past_midnight = clock.is_some_and(|clock| clock.contains(|c| matches!(c, '1'..='9')));
    Ok(day.succ_opt().filter(|_| past_midnight).unwrap_or(day))
}

/// For a listing: the day, with the time while that still matters.
pub(super) fn brief(time: DateTime<Utc>) -> String {
    let recent = (Utc::now() - time).num_hours().abs() < 24;
    time.with_timezone(&Local).format(if recent { "%F %R" } else { "%F" }).to_string()
}

pub(super) fn full(time: DateTime<Utc>) -> String {
    time.with_timezone(&Local).format("%a %F %R %:z").to_string()
}

fn relative(text: &str, today: NaiveDate) -> Option<NaiveDate> {
    let span = match text {
        "today" | "now" => "0 d",
        "yesterday" => "1 d",
        _ => ["last ", "past ", "-"]
            .iter()
            .fold(text.trim_end_matches(" ago"), |t, p| t.trim_start_matches(p)),
    };
    let (count, unit) = span.split_at(span.find(|c: char| !c.is_ascii_digit())?);
    let count: u32 =
        if count.is_empty() { 1 } else { count.parse().ok().filter(|count| *count < 10_000)? };
    match unit.trim().trim_start_matches("a ").trim_end_matches('s') {
        "d" | "day" => today.checked_sub_days(Days::new(count.into())),
        "w" | "week" => today.checked_sub_days(Days::new(u64::from(count) * 7)),
        "m" | "month" => today.checked_sub_months(Months::new(count)),
        "y" | "year" => today.checked_sub_months(Months::new(count * 12)),
        _ => None,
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
        parse_day(typed, today).map(|day| day.to_string()).map_err(|refusal| refusal.to_string())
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
    fn a_day_that_could_be_two_or_none_is_refused() {
        assert!(day("03/05/2026").unwrap_err().contains("2026-05-03 or 2026-03-05"));
        for typed in ["2026-02-30", "5/3/26", "March 5", "2026", "soon", ""] {
            assert!(day(typed).unwrap_err().contains("YYYY-MM-DD"), "{typed}");
        }
    }
}
