//! A message from the upstream. Its long runs of base64 wait on disk, so that memory does not grow
//! with a file, which some servers send twice in one result.

use std::io;

use futures_util::{StreamExt, stream};
use postroom_files::{ByteStream, Spool, SpoolError, VerifiedFile, random_digits};

use crate::Fault;
use crate::limits::{Budget, LARGE_MESSAGE_BYTES, MAX_MESSAGE_BYTES, MAX_TEXT_BYTES, Permit};
use crate::outgoing::{collect, once, without_line_break};

#[derive(Default)]
pub(crate) struct Incoming {
    /// One line of JSON, with a mark in place of all but the start of each long run.
    pub(crate) text: String,
    pub(crate) parked: Parked,
    pub(crate) permit: Option<Permit>,
}

impl Incoming {
    /// Other text, which may hold this message's marks.
    pub(crate) fn with_text(&self, text: String) -> Self {
        Self { text, parked: self.parked.clone(), permit: self.permit.clone() }
    }

    /// The message with its runs back in it.
    pub(crate) async fn restore(self) -> Result<Whole, Fault> {
        let Self { text, parked, permit } = self;
        if parked.runs.is_empty() {
            return Ok(Whole { text, _permit: permit });
        }
        let pieces = parked.pieces(&text);
        let size = |(text, run): &Piece<'_>| text.len() as u64 + run.map_or(0, VerifiedFile::size);
        let size = usize::try_from(pieces.iter().map(size).sum::<u64>()).unwrap_or(usize::MAX);
        if size > MAX_TEXT_BYTES {
            return Err(Fault::AnswerTooLarge);
        }
        Ok(Whole { text: collect(parked.restore(&text), size).await?, _permit: permit })
    }
}

/// A message that is all in memory.
pub(crate) struct Whole {
    pub(crate) text: String,
    _permit: Option<Permit>,
}

impl Whole {
    /// Its text, which no longer counts against the budget.
    pub(crate) fn into_text(self) -> String {
        self.text
    }
}

impl From<String> for Whole {
    fn from(text: String) -> Self {
        Self { text, _permit: None }
    }
}

/// The runs that were taken out of one message.
#[derive(Clone, Default)]
pub(crate) struct Parked {
    /// Random digits. A mark is these, and the run's number.
    mark: String,
    runs: Vec<VerifiedFile>,
}

/// Text, and the run that follows it.
type Piece<'a> = (&'a str, Option<&'a VerifiedFile>);

impl Parked {
    /// A piece of the message's text, with the runs back in it.
    pub(crate) fn restore(&self, text: &str) -> ByteStream {
        let streams = self.pieces(text).into_iter().flat_map(|(text, run)| {
            [once(text.to_owned())].into_iter().chain(run.map(VerifiedFile::stream))
        });
        stream::iter(streams.collect::<Vec<_>>()).flatten().boxed()
    }

    fn pieces<'a>(&'a self, mut text: &'a str) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        while !self.runs.is_empty()
            && let Some((before, after)) = text.split_once(&self.mark)
            && let Some((number, after)) = after.split_at_checked(NUMBER_DIGITS)
            && let Some(run) = number.parse().ok().and_then(|index: usize| self.runs.get(index))
        {
            pieces.push((before, Some(run)));
            text = after;
        }
        pieces.push((text, None));
        pieces
    }

    /// Gives the run's mark. Equal runs get equal marks.
    fn add(&mut self, run: VerifiedFile) -> String {
        if self.mark.is_empty() {
            self.mark = random_digits();
        }
        let known = self.runs.iter().position(|other| other.sha256() == run.sha256());
        let index = known.unwrap_or(self.runs.len());
        self.runs.extend(known.is_none().then_some(run));
        format!("{}{index:0NUMBER_DIGITS$}", self.mark)
    }
}

/// Gathers one message after another from pieces of any size.
pub(crate) struct Collector {
    budget: Budget,
    message: Unfinished,
}

impl Collector {
    pub(crate) fn new(budget: Budget) -> Self {
        Self { budget, message: Unfinished::default() }
    }

    /// A fault ends the message at once. The rest of it is thrown away, and it finishes empty.
    pub(crate) async fn push(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        if self.message.has_failed {
            return Ok(());
        }
        let pushed = self.message.push(bytes, &self.budget).await;
        if pushed.is_err() {
            self.message = Unfinished { has_failed: true, ..Unfinished::default() };
        }
        pushed
    }

    pub(crate) async fn finish(&mut self) -> Result<Incoming, Fault> {
        let mut message = std::mem::take(&mut self.message);
        message.end_run().await?;
        let Unfinished { mut text, parked, permit, .. } = message;
        text.truncate(text.trim_ascii_end().len());
        text.drain(..text.len() - text.trim_ascii_start().len());
        let text = String::from_utf8(text).or_else(|error| repair(error.as_bytes()))?;
        Ok(Incoming { text, parked, permit })
    }
}

#[derive(Default)]
struct Unfinished {
    text: Vec<u8>,
    /// How many of the last bytes of `text` are base64.
    run: usize,
    parking: Option<Spool>,
    parked: Parked,
    size: u64,
    permit: Option<Permit>,
    has_failed: bool,
}

impl Unfinished {
    async fn push(&mut self, mut bytes: &[u8], budget: &Budget) -> Result<(), Fault> {
        self.size += bytes.len() as u64;
        if self.size > MAX_MESSAGE_BYTES {
            return Err(Fault::AnswerTooLarge);
        }
        if self.size >= LARGE_MESSAGE_BYTES && self.permit.is_none() {
            self.permit = budget.permit().await;
        }
        if let Some(spool) = &mut self.parking {
            let (run, rest) = bytes.split_at(bytes.iter().take_while(|b| is_base64(**b)).count());
            spool.write(run).await?;
            if rest.is_empty() {
                return Ok(());
            }
            self.end_run().await?;
            bytes = rest;
        }
        if self.text.len() + bytes.len() > MAX_TEXT_BYTES {
            return Err(Fault::AnswerTooLarge);
        }
        let last_run = bytes.iter().rev().take_while(|byte| is_base64(**byte)).count();
        self.run = last_run + if last_run == bytes.len() { self.run } else { 0 };
        self.text.extend(bytes.iter().copied().map(without_line_break));
        if self.run >= PARK_FROM && self.parked.runs.len() < MOST_RUNS {
            let run = self.text.split_off(self.text.len() - self.run + KEPT_IN_TEXT);
            self.parking.insert(Spool::new(u64::MAX)?).write(&run).await?;
        }
        Ok(())
    }

    async fn end_run(&mut self) -> Result<(), SpoolError> {
        if let Some(spool) = self.parking.take() {
            self.text.extend(self.parked.add(spool.finish("", None).await?).bytes());
            self.run = 0;
        }
        Ok(())
    }
}

impl From<SpoolError> for Fault {
    fn from(error: SpoolError) -> Self {
        Self::Disk(error.to_string())
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Disk(error.to_string())
    }
}

/// Replaces what is not UTF-8, which can make three bytes of one.
fn repair(bytes: &[u8]) -> Result<String, Fault> {
    if bytes.len() + 2 * bytes.utf8_chunks().count() > MAX_TEXT_BYTES {
        return Err(Fault::AnswerTooLarge);
    }
    Ok(String::from_utf8_lossy(bytes).into_owned())
}

pub(crate) fn is_base64(byte: u8) -> bool {
    // No branch for each kind of digit, which random digits would mispredict.
    byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/') | (byte == b'=')
}

/// Whether `text` has `length` base64 characters in a row.
pub(crate) fn has_run(text: &str, length: usize) -> bool {
    text.as_bytes().split(|byte| !is_base64(*byte)).any(|run| run.len() >= length)
}

pub(crate) const PARK_FROM: usize = 256 << 10;
/// Enough to tell a file from other text.
const KEPT_IN_TEXT: usize = 4096;
/// Each holds a file open.
const MOST_RUNS: usize = 100;
const NUMBER_DIGITS: usize = 3;

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_third_large_message_waits_for_one_of_two_to_be_taken() {
        let mut collector = Collector::new(Budget::default());
        let (large, mut held) = (vec![b'.'; LARGE_MESSAGE_BYTES as usize], Vec::new());
        for _ in 0..2 {
            collector.push(&large).await.unwrap();
            held.push(collector.finish().await.unwrap().restore().await.unwrap());
        }
        collector.push(b"{}").await.unwrap();
        assert_eq!(collector.finish().await.unwrap().text, "{}");

        let mut third = Box::pin(collector.push(&large));
        assert!((&mut third).now_or_never().is_none());
        held.pop();
        third.await.unwrap();
    }
}
