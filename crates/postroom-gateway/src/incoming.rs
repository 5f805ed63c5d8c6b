//! A message from the upstream. Its long runs of base64 wait on disk, so that memory does not grow
//! with a file, which some servers send twice in one result.

use std::io;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use postroom_files::{ByteStream, Spool, SpoolError, VerifiedFile, random_digits};

use crate::Fault;
use crate::outgoing::without_line_break;

pub(crate) struct Incoming {
    /// One line of JSON, with a mark in place of all but the start of each long run.
    pub(crate) text: String,
    pub(crate) parked: Parked,
}

impl Incoming {
    /// The message as it was sent.
    pub(crate) async fn into_text(self) -> Result<String, Fault> {
        if self.parked.runs.is_empty() {
            return Ok(self.text);
        }
        let append = async |mut text: String, chunk: Bytes| {
            text.push_str(&String::from_utf8_lossy(&chunk));
            Ok(text)
        };
        Ok(self.parked.restore(&self.text).try_fold(String::new(), append).await?)
    }
}

/// The runs that were taken out of one message.
#[derive(Clone, Default)]
pub(crate) struct Parked {
    /// Random digits. A mark is these, and the run's number.
    mark: String,
    runs: Vec<VerifiedFile>,
}

impl Parked {
    /// A piece of the message's text, with the runs back in it.
    pub(crate) fn restore(&self, text: &str) -> ByteStream {
        let once = |text: &str| stream::iter([Ok(Bytes::from(text.to_owned()))]).boxed();
        let (mut pieces, mut rest) = (Vec::new(), text);
        while !self.runs.is_empty()
            && let Some((before, after)) = rest.split_once(&self.mark)
            && let Some((number, after)) = after.split_at_checked(NUMBER_DIGITS)
            && let Some(run) = number.parse().ok().and_then(|index: usize| self.runs.get(index))
        {
            pieces.extend([once(before), run.stream()]);
            rest = after;
        }
        pieces.push(once(rest));
        stream::iter(pieces).flatten().boxed()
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

/// Gathers one message from pieces of any size.
#[derive(Default)]
pub(crate) struct Collector {
    text: Vec<u8>,
    /// How many of the last bytes of `text` are base64.
    run: usize,
    parking: Option<Spool>,
    parked: Parked,
    size: u64,
    fault: Option<Fault>,
}

impl Collector {
    /// After a fault the rest is thrown away, so that the next message is found.
    pub(crate) async fn push(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        if self.size > MAX_MESSAGE_BYTES || self.text.len() > MAX_TEXT_BYTES {
            *self = Self { fault: Some(Fault::AnswerTooLarge), ..Self::default() };
        }
        if self.fault.is_none() {
            self.fault = self.gather(bytes).await.err().map(Fault::from);
        }
    }

    pub(crate) async fn finish(mut self) -> Result<Incoming, Fault> {
        self.end_run().await?;
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        self.text.truncate(self.text.trim_ascii_end().len());
        self.text.drain(..self.text.len() - self.text.trim_ascii_start().len());
        let text = String::from_utf8(self.text)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Ok(Incoming { text, parked: self.parked })
    }

    async fn gather(&mut self, mut bytes: &[u8]) -> Result<(), SpoolError> {
        if let Some(spool) = &mut self.parking {
            let (run, rest) = bytes.split_at(bytes.iter().take_while(|b| is_base64(**b)).count());
            spool.write(run).await?;
            if rest.is_empty() {
                return Ok(());
            }
            self.end_run().await?;
            bytes = rest;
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

pub(crate) fn is_base64(byte: u8) -> bool {
    // No branch for each kind of digit, which random digits would mispredict.
    byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/') | (byte == b'=')
}

/// Whether `text` has `length` base64 characters in a row.
pub(crate) fn has_run(text: &str, length: usize) -> bool {
    text.as_bytes().split(|byte| !is_base64(*byte)).any(|run| run.len() >= length)
}

/// Room for a file of 100 MiB that is sent twice.
pub(crate) const MAX_MESSAGE_BYTES: u64 = 300 << 20;
pub(crate) const MAX_TEXT_BYTES: usize = 64 << 20;
pub(crate) const PARK_FROM: usize = 256 << 10;
/// Enough to tell a file from other text.
const KEPT_IN_TEXT: usize = 4096;
/// Each holds a file open.
const MOST_RUNS: usize = 100;
const NUMBER_DIGITS: usize = 3;
