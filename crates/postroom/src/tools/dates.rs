//! Times as results show them.

use chrono::{DateTime, Local, Utc};

/// For a listing: the day, with the time while that still matters.
pub(super) fn brief(time: DateTime<Utc>) -> String {
    let recent = (Utc::now() - time).num_hours().abs() < 24;
    time.with_timezone(&Local).format(if recent { "%F %R" } else { "%F" }).to_string()
}

pub(super) fn full(time: DateTime<Utc>) -> String {
    time.with_timezone(&Local).format("%a %F %R %:z").to_string()
}
