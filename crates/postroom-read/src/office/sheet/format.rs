//! Numbers as their cells show them, and dates in ISO form whatever the cell's own.

use ssfmt::ast::{DatePart, FormatPart};
use ssfmt::{DateSystem, FormatOptions, NumberFormat, Section};

/// A cell's number format.
#[derive(Clone, Default)]
pub(in crate::office) enum Format {
    #[default]
    General,
    /// The code `;;;`, which shows nothing.
    Concealing,
    Number(NumberFormat),
    Date(NumberFormat),
}

impl Format {
    pub(in crate::office) fn parse(code: &str) -> Self {
        if code == ";;;" {
            return Self::Concealing;
        }
        let is_general = code.eq_ignore_ascii_case("general") || matches!(code, "" | "@");
        let Some(own) = NumberFormat::parse(code).ok().filter(|_| !is_general) else {
            return Self::General;
        };
        // In a code such as `0.00 USD`, ssfmt takes the letters for seconds and days.
        let has_digits =
            |own: &Section| own.parts.iter().any(|part| matches!(part, FormatPart::Digit(_)));
        if own.sections().iter().any(|section| section.has_date_parts() && has_digits(section)) {
            return Self::General;
        }
        match iso_code(&own).and_then(|code| NumberFormat::parse(&code).ok()) {
            Some(iso) => Self::Date(iso),
            None => Self::Number(own),
        }
    }

    /// One of the formats that files name by number alone (ECMA-376 part 1, 18.8.30).
    pub(super) fn built_in(id: u32) -> Self {
        // ssfmt lacks those that vary by country. The currency's sign is not in the file.
        Self::parse(match id {
            5 | 6 | 41 | 42 => "#,##0;(#,##0)",
            7 | 8 | 43 | 44 => "#,##0.00;(#,##0.00)",
            27..=31 | 36 | 50..=58 => "yyyy-mm-dd",
            32..=35 => "hh:mm:ss",
            47 => "mm:ss.0",
            _ => ssfmt::format_code_from_id(id).unwrap_or_default(),
        })
    }

    pub(in crate::office) fn show(&self, value: f64, is_1904: bool) -> String {
        let (Self::Number(format) | Self::Date(format)) = self else { return general(value) };
        let date_system = if is_1904 { DateSystem::Date1904 } else { DateSystem::Date1900 };
        let options = FormatOptions { date_system, ..FormatOptions::default() };
        let text = format.try_format(self.nudged(format, value), &options).unwrap_or_default();
        if text.trim().is_empty() && value != 0. {
            general(value)
        } else if value < 0. && !text.contains(['-', '−', '(']) {
            // Some formats mark a negative number by colour alone, and ssfmt drops the sign
            // where sections have conditions.
            format!("-{}", text.trim())
        } else {
            text
        }
    }

    /// The value moved just enough for ssfmt to round as Excel does. Unmoved, it shows 1.005 as
    /// 1.00, 1,999 in thousands as 1, and the last instant of a day as that day's 00:00.
    fn nudged(&self, format: &NumberFormat, value: f64) -> f64 {
        let is_scaled = |section: &Section| {
            let last = section.parts.iter().rfind(|part| part.is_numeric_part());
            last == Some(&FormatPart::ThousandsSeparator)
        };
        match self {
            Self::Date(_) if value.fract() > 1. - HALF_A_SECOND => value.ceil(),
            _ if value.fract() == 0. && !format.sections().iter().any(is_scaled) => value,
            _ => value * (1. + 2. * f64::EPSILON),
        }
    }
}

/// A number to Excel's 15 digits. A narrow column would show fewer, and an account number as
/// `1.23457E+11`.
pub(super) fn general(value: f64) -> String {
    if value.fract() == 0. && value.abs() < 1e15 {
        return (value as i64).to_string();
    }
    let rounded: f64 = format!("{value:.14e}").parse().unwrap_or(value);
    if (1e-9..1e21).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:E}") }
}

/// The ISO form with the fields of this format. Durations and a lone month or weekday have none.
fn iso_code(format: &NumberFormat) -> Option<String> {
    use DatePart::*;

    let parts = &format.sections().first()?.parts;
    let has =
        |fields: &[DatePart]| fields.iter().any(|own| parts.contains(&FormatPart::DatePart(*own)));
    let has_month = has(&[Month, Month2, MonthAbbr, MonthFull, MonthLetter]);
    let date = match (has(&[Year2, Year3, Year4]), has_month, has(&[Day, Day2])) {
        (_, true, true) => "yyyy-mm-dd",
        // ssfmt takes a month that follows an hour for minutes.
        (_, false, true) if has(&[Hour, Hour2]) => "yyyy-mm-dd",
        (true, true, false) => "yyyy-mm",
        (false, false, false) => "",
        _ => return None,
    };
    let time = match (has(&[Hour, Hour2]), has(&[Second, Second2])) {
        (true, true) if has(&[SubSecond(1), SubSecond(2), SubSecond(3)]) => "hh:mm:ss.000",
        (true, true) => "hh:mm:ss",
        (true, false) => "hh:mm",
        (false, _) => "",
    };
    Some(format!("{date} {time}").trim().to_owned()).filter(|code| !code.is_empty())
}

const HALF_A_SECOND: f64 = 0.5 / 86_400.;
