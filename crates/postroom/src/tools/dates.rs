//! Times as results show them.

use chrono::{DateTime, FixedOffset, Utc};

/// For a listing: the day, with the time while that still matters.
pub(super) fn brief(time: DateTime<FixedOffset>) -> String {
    let recent = (Utc::now() - time.to_utc()).num_hours().abs() < 24;
    time.format(if recent { "%F %R" } else { "%F" }).to_string()
}

pub(super) fn full(time: DateTime<FixedOffset>) -> String {
    time.format("%a %F %R %:z").to_string()
}
