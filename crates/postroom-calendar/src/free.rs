//! The gaps between busy times.

use chrono::TimeDelta;

use crate::Span;

/// The parts of `windows` that nothing in `busy` touches and that last `shortest` or longer.
pub fn free_spans(windows: &[Span], mut busy: Vec<Span>, shortest: TimeDelta) -> Vec<Span> {
    busy.retain(|span| !span.is_empty());
    busy.sort_by_key(|span| span.start);
    let mut free = Vec::new();
    for window in windows {
        let mut from = window.start;
        for taken in busy.iter().take_while(|taken| taken.start < window.end) {
            if taken.start > from {
                free.push(from..taken.start);
            }
            from = from.max(taken.end);
        }
        free.push(from..window.end);
    }
    free.retain(|span| span.end - span.start >= shortest);
    free
}
