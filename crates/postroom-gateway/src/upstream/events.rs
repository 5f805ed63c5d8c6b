//! Server-sent events, read without holding a whole event, as the crates for them do.

use std::time::Duration;

use crate::Fault;
use crate::incoming::{Collector, Incoming};
use crate::limits::Budget;

/// One stream of events, through all its reconnections.
pub(crate) struct Events {
    /// Where a new connection can take the stream up.
    pub(crate) last_id: Option<String>,
    /// How long the server wants a client to wait before that.
    pub(crate) retry: Option<Duration>,
    next_id: Option<String>,
    line: Vec<u8>,
    in_data: bool,
    data: Collector,
    budget: Budget,
}

impl Events {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self {
            last_id: None,
            retry: None,
            next_id: None,
            line: Vec::new(),
            in_data: false,
            data: Collector::new(budget.clone()),
            budget: budget.clone(),
        }
    }

    /// Takes bytes off the front of `chunk` until they complete a message, or none are left.
    pub(crate) async fn next(&mut self, chunk: &mut &[u8]) -> Result<Option<Incoming>, Fault> {
        while !chunk.is_empty() {
            let end = memchr::memchr(b'\n', chunk).map_or(chunk.len(), |end| end + 1);
            let piece;
            (piece, *chunk) = chunk.split_at(end);
            if self.in_data {
                self.data.push(piece).await?;
            } else if self.line.len() < LONGEST_OTHER_LINE {
                self.line.extend_from_slice(piece);
                if let Some(data) = self.line.strip_prefix(b"data:") {
                    self.in_data = true;
                    self.data.push(data).await?;
                }
            }
            if piece.ends_with(b"\n") && self.end_line() {
                return self.data.finish().await.map(Some);
            }
        }
        Ok(None)
    }

    /// Forgets an event that was cut off.
    pub(crate) fn restart(&mut self) {
        *self = Self { last_id: self.last_id.take(), retry: self.retry, ..Self::new(&self.budget) };
    }

    /// Says whether the line ends an event.
    fn end_line(&mut self) -> bool {
        let line = std::mem::take(&mut self.line);
        // Half of an id would take the stream up at the wrong place.
        if std::mem::take(&mut self.in_data) || line.len() >= LONGEST_OTHER_LINE {
            return false;
        }
        let line = String::from_utf8_lossy(line.trim_ascii());
        if let Some(id) = line.strip_prefix("id:") {
            self.next_id = Some(id.trim().to_owned());
        } else if let Some(retry) = line.strip_prefix("retry:") {
            self.retry = retry.trim().parse().ok().map(Duration::from_millis);
        } else if line.is_empty() {
            self.last_id = self.next_id.take().or(self.last_id.take());
        }
        line.is_empty()
    }
}

const LONGEST_OTHER_LINE: usize = 4096;

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_id_that_is_too_long_is_dropped_whole() {
        let stream = format!("id: 1\n\nid: {}\n\n", "2".repeat(2 * LONGEST_OTHER_LINE));
        let mut events = Events::new(&Budget::default());
        for mut piece in stream.as_bytes().chunks(100) {
            while events.next(&mut piece).await.unwrap().is_some() {}
        }
        assert_eq!(events.last_id.as_deref(), Some("1"));
    }
}
