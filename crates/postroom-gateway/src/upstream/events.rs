//! Server-sent events, read without holding a whole event, as the crates for them do.

use std::time::Duration;

use crate::Fault;
use crate::incoming::{Collector, Incoming};

/// One stream of events, through all its reconnections.
#[derive(Default)]
pub(crate) struct Events {
    /// Where a new connection can take the stream up.
    pub(crate) last_id: Option<String>,
    /// How long the server wants a client to wait before that.
    pub(crate) retry: Option<Duration>,
    next_id: Option<String>,
    line: Vec<u8>,
    in_data: bool,
    data: Collector,
}

impl Events {
    /// Takes the next piece of the stream, and gives the messages that it completes.
    pub(crate) async fn push(&mut self, chunk: &[u8]) -> Vec<Result<Incoming, Fault>> {
        let mut messages = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            if self.in_data {
                self.data.push(piece).await;
            } else if self.line.len() < LONGEST_OTHER_LINE {
                self.line.extend_from_slice(piece);
                if let Some(data) = self.line.strip_prefix(b"data:") {
                    self.in_data = true;
                    self.data.push(data).await;
                }
            }
            if piece.ends_with(b"\n") {
                messages.extend(self.end_line().await);
            }
        }
        messages
    }

    /// Forgets an event that was cut off.
    pub(crate) fn restart(&mut self) {
        *self = Self { last_id: self.last_id.take(), retry: self.retry, ..Self::default() };
    }

    async fn end_line(&mut self) -> Option<Result<Incoming, Fault>> {
        let line = std::mem::take(&mut self.line);
        // Half of an id would take the stream up at the wrong place.
        if std::mem::take(&mut self.in_data) || line.len() >= LONGEST_OTHER_LINE {
            return None;
        }
        let line = String::from_utf8_lossy(line.trim_ascii());
        if let Some(id) = line.strip_prefix("id:") {
            self.next_id = Some(id.trim().to_owned());
        } else if let Some(retry) = line.strip_prefix("retry:") {
            self.retry = retry.trim().parse().ok().map(Duration::from_millis);
        } else if line.is_empty() {
            self.last_id = self.next_id.take().or(self.last_id.take());
            return Some(std::mem::take(&mut self.data).finish().await);
        }
        None
    }
}

const LONGEST_OTHER_LINE: usize = 4096;

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_id_that_is_too_long_is_dropped_whole() {
        let stream = format!("id: 1\n\nid: {}\n\n", "2".repeat(2 * LONGEST_OTHER_LINE));
        let mut events = Events::default();
        for piece in stream.as_bytes().chunks(100) {
            events.push(piece).await;
        }
        assert_eq!(events.last_id.as_deref(), Some("1"));
    }
}
