//! Fetching summaries and sections.

use std::collections::BTreeSet;
use std::io::BufReader;

use chrono::DateTime;

use super::command::Command;
use super::session::Session;
use super::value::Value;
use super::visit::{Items, News, Visit, Visited, by_folder, in_order};
use super::{Imap, again_if_lost, structure};
use crate::budget::{Allowance, LARGEST_STEP};
use crate::mailbox::{blocking, only};
use crate::mime::{Headers, Layout, Part, Section, scan};
use crate::{Error, Fetched, Flags, Known, Locator, Newest, Result, Summary, Want};

impl Imap {
    pub(super) async fn fetch_last(
        &self,
        folder: &str,
        below: Option<u32>,
        count: usize,
    ) -> Result<Option<Newest>> {
        let window = || async { self.lease().await?.window(folder, below, count as u32).await };
        let Some((mut visited, last)) = again_if_lost(window).await? else { return Ok(None) };

        let total = (visited.selected.exists as usize).saturating_sub(visited.found().len());
        let (folder, validity) = (std::sync::Arc::<str>::from(folder), visited.selected.validity);
        let uids: Vec<_> = visited.fetched.keys().rev().copied().collect();
        if uids.len() != count.min(last as usize) {
            return Ok(None);
        }
        let (mut messages, mut memory) = (Vec::new(), Allowance::default());
        for uid in uids {
            let at = Locator { folder: folder.clone(), validity, uid };
            match visited.message(&at).and_then(|items| items.summary(&at, &mut memory)) {
                Ok(found) => messages.push(self.completed(found, &mut memory).await),
                // Mail marked as deleted has taken places in the window, or one is too large.
                Err(_) => return Ok(None),
            }
        }
        Ok(Some(Newest { total, messages, more: last as usize > count }))
    }

    pub(super) async fn fetch_summaries(
        &self,
        messages: &[Locator],
        known: Known,
    ) -> Result<Vec<Result<Summary>>> {
        let (mut summaries, mut memory) = (Vec::new(), Allowance::default());
        let read = |items: &mut Items, at: &Locator| items.summary(at, &mut memory);
        for found in self.fetch_each(messages, known, Session::summary_items, read).await? {
            summaries.push(match found {
                Ok(found) => Ok(self.completed(found, &mut memory).await),
                Err(error) => Err(error),
            });
        }
        Ok(summaries)
    }

    pub(super) async fn fetch_addressees(
        &self,
        messages: &[Locator],
    ) -> Result<Vec<Result<Summary>>> {
        let items = "(UID FLAGS INTERNALDATE BODY.PEEK[HEADER.FIELDS (FROM TO CC BCC DATE)])";
        let mut memory = Allowance::default();
        let read = |items: &mut Items, at: &Locator| Ok(items.summary(at, &mut memory)?.0);
        self.fetch_each(messages, Known::Earlier, |_| items.into(), read).await
    }

    pub(super) async fn fetch_file_marks(&self, messages: &[Locator]) -> Result<Vec<Result<bool>>> {
        let items = |_: &Session| "(UID BODYSTRUCTURE)".to_owned();
        let read =
            |items: &mut Items, _: &Locator| Ok(items.layout().map(|it| it.has_attachments()));
        let told = self.fetch_each(messages, Known::Earlier, items, read).await?;
        let mut marks = Vec::new();
        for (mark, at) in told.into_iter().zip(messages) {
            marks.push(match mark.transpose() {
                Some(mark) => mark,
                None => self.scan_layout(at).await.map(|layout| layout.has_attachments()),
            });
        }
        Ok(marks)
    }

    pub(super) async fn fetch_sections(&self, wants: &[Want]) -> Result<Vec<Result<Fetched>>> {
        let folders = by_folder(wants.iter().map(|want| &want.at));
        let wants_in = |folder| wants.iter().filter(move |want| &*want.at.folder == folder);
        let visit = |session: &Session, folder| {
            let uids: BTreeSet<_> = wants_in(folder).map(|want| want.at.uid).collect();
            Visit::fetching(folder, session.fetches(wants_in(folder)), uids.len())
        };
        let (session, visited) = self
            .visit(|session| folders.keys().map(|folder| visit(session, *folder)).collect())
            .await?;

        let mut answers = Vec::new();
        for (messages, mut visited) in folders.values().zip(visited) {
            for (want, (index, at)) in messages.iter().filter_map(|m| Some((wants.get(m.0)?, m))) {
                let fetched = in_folder(&mut visited).and_then(|visited| {
                    let items = visited.message(at)?;
                    let (flags, bytes) =
                        (items.flags(), items.take(&session.section_names(want).1));
                    // After a refusal, even what did come may be cut short.
                    visited.check("fetch it")?;
                    let bytes = bytes.and_then(Value::into_blob).ok_or(Error::EmptyPart)?;
                    // A server may send more than it was asked for.
                    Ok(Fetched { flags, bytes: bytes.truncated(want.limit.unwrap_or(u64::MAX)) })
                });
                answers.push((*index, fetched));
            }
        }
        Ok(in_order(answers))
    }

    async fn fetch_each<T>(
        &self,
        messages: &[Locator],
        known: Known,
        items: impl Fn(&Session) -> String,
        mut read: impl FnMut(&mut Items, &Locator) -> Result<T>,
    ) -> Result<Vec<Result<T>>> {
        let mut answers = Vec::new();
        for some in messages.chunks(LARGEST_STEP) {
            answers.extend(self.fetch_at_once(some, known, &items, &mut read).await?);
        }
        Ok(answers)
    }

    async fn fetch_at_once<T>(
        &self,
        messages: &[Locator],
        known: Known,
        items: impl Fn(&Session) -> String,
        mut read: impl FnMut(&mut Items, &Locator) -> Result<T>,
    ) -> Result<Vec<Result<T>>> {
        let folders = by_folder(messages);
        let plan = |session: &Session| {
            let items = items(session);
            let visit = |(folder, messages): (&&str, &Vec<(usize, &Locator)>)| {
                let uids: Vec<_> = messages.iter().map(|(_, at)| at.uid).collect();
                let fetches = Command::for_uids("FETCH", &uids, |fetch| fetch.syntax(&items));
                let newest = uids.iter().copied().max().unwrap_or(0);
                Visit { newest, known, ..Visit::fetching(folder, fetches, uids.len()) }
            };
            folders.iter().map(visit).collect()
        };
        let (_, visited) = self.visit(plan).await?;

        let mut answers = Vec::new();
        for (messages, mut visited) in folders.values().zip(visited) {
            for (index, at) in messages {
                let items = in_folder(&mut visited).and_then(|visited| visited.message(at));
                answers.push((*index, items.and_then(|items| read(items, at))));
            }
        }
        Ok(in_order(answers))
    }

    /// Gives a summary its layout. A message that cannot be scanned either is still listed.
    async fn completed(
        &self,
        (mut summary, layout): (Summary, Option<Layout>),
        memory: &mut Allowance,
    ) -> Summary {
        if let Some(layout) = layout {
            return Summary { layout, ..summary };
        }
        let scanned = self.scan_layout(&summary.at).await.and_then(|layout| {
            let footprint = layout.texts().chain(&layout.files).map(footprint).sum();
            memory.spend(footprint)?;
            summary.footprint += footprint;
            Ok(layout)
        });
        Summary { layout: scanned.unwrap_or_else(|_| Layout::opaque(summary.size)), ..summary }
    }

    async fn scan_layout(&self, at: &Locator) -> Result<Layout> {
        let want = Want { at: at.clone(), section: Section::Whole, binary: false, limit: None };
        let message = only(self.fetch_sections(&[want]).await)?.bytes;
        blocking(|| Ok(Layout::of(scan(BufReader::new(message))?))).await
    }
}

impl Session {
    /// Fetches `count` messages by sequence number, and gives the number of the last. That takes
    /// one round trip when the folder's size is known and has not changed.
    async fn window(
        &mut self,
        folder: &str,
        below: Option<u32>,
        count: u32,
    ) -> Result<Option<(Visited, u32)>> {
        let mut last = self.extents.get(folder).map_or(0, |extent| extent.messages);
        let mut newer = 0;
        if let Some(below) = below {
            let search = self.search_command("SEARCH").syntax(format!("UID {below}:{}", u32::MAX));
            let visited = only(self.visit(&[Visit::searching(folder, search)]).await)?;
            if visited.check("search").is_err() {
                return Ok(None);
            }
            newer = visited.found().len().try_into().unwrap_or(u32::MAX);
            last = visited.selected.exists.saturating_sub(newer);
        }

        for _ in 0..2 {
            let first = last.saturating_sub(count) + 1;
            let mut commands = vec![self.search_command("UID SEARCH").syntax("DELETED")];
            let fetch = Command::new(format!("FETCH {first}:{last} {}", self.summary_items()));
            commands.extend((last > 0).then_some(fetch));
            let visited = only(self.visit_once(&[Visit::fetching(folder, commands, 0)]).await)?;

            let settled = visited.selected.exists.saturating_sub(newer);
            if settled == last && visited.news == News::None {
                let older =
                    visited.fetched.keys().all(|uid| below.is_none_or(|below| *uid < below));
                return Ok((older && visited.check("list").is_ok()).then_some((visited, last)));
            }
            if below.is_some() {
                break;
            }
            last = settled;
        }
        Ok(None)
    }

    fn summary_items(&self) -> String {
        let gmail = if self.is_gmail() { " X-GM-THRID X-GM-LABELS" } else { "" };
        let headers = format!("BODY.PEEK[HEADER.FIELDS ({})]", Headers::NAMES);
        format!("(UID FLAGS INTERNALDATE RFC822.SIZE{gmail} BODYSTRUCTURE {headers})")
    }

    /// One command for each distinct section, since each command costs a provider tens of
    /// milliseconds.
    fn fetches<'a>(&self, wants: impl Iterator<Item = &'a Want>) -> Vec<Command> {
        let mut groups: Vec<(String, Vec<u32>)> = Vec::new();
        for want in wants {
            let (item, uid) = (self.section_names(want).0, want.at.uid);
            match groups.iter_mut().find(|(same, uids)| *same == item && !uids.contains(&uid)) {
                Some((_, uids)) => uids.push(uid),
                None => groups.push((item, vec![uid])),
            }
        }
        let labels = if self.is_gmail() { " X-GM-LABELS" } else { "" };
        let commands = groups.iter().flat_map(|(item, uids)| {
            Command::for_uids("FETCH", uids, |fetch| {
                fetch.syntax(format!("(UID FLAGS{labels} {item})")).download()
            })
        });
        commands.collect()
    }

    /// How a section is asked for, and what the answer calls it.
    fn section_names(&self, want: &Want) -> (String, String) {
        let (number, start, length) = match &want.section {
            Section::Whole => ("", 0, want.limit),
            Section::Numbered(number) => (number.as_str(), 0, want.limit),
            Section::Range { start, length } => {
                ("", *start, Some(want.limit.unwrap_or(*length).min(*length)))
            }
        };
        // BODY may not carry a NUL, and Dovecot puts another byte in its place (RFC 3516).
        let kind =
            if want.binary && !number.is_empty() && self.has("BINARY") { "BINARY" } else { "BODY" };
        let range = length.map(|length| format!("<{start}.{}>", length.max(1))).unwrap_or_default();
        let origin = if start > 0 { format!("<{start}>") } else { String::new() };
        (format!("{kind}.PEEK[{number}]{range}"), format!("{kind}[{number}]{origin}"))
    }
}

impl Items {
    pub(super) fn flags(&self) -> Flags {
        let mut flags = Flags::default();
        for flag in self.get("FLAGS").map(Value::list).unwrap_or_default() {
            match flag.upper().as_str() {
                "\\SEEN" => flags.seen = true,
                "\\ANSWERED" => flags.answered = true,
                "\\FLAGGED" => flags.flagged = true,
                "\\DRAFT" => flags.draft = true,
                "\\DELETED" => flags.deleted = true,
                _ => flags.labels.push(flag.text()),
            }
        }
        flags.labels.extend(
            self.get("X-GM-LABELS").map(Value::list).unwrap_or_default().iter().map(Value::name),
        );
        // The rest are the bookkeeping of servers and mail programs.
        flags.labels.retain(|label| !label.starts_with(['\\', '$']) && !label.ends_with("Junk"));
        flags
    }

    pub(super) fn header_block(&mut self) -> Result<Vec<u8>> {
        let block = self.take("HEADER").ok_or(Error::Gone)?.into_blob();
        let block = block.map(|block| block.truncated(LARGEST_HEADER_BLOCK).into_vec());
        Ok(block.transpose()?.unwrap_or_default())
    }

    fn layout(&self) -> Option<Layout> {
        self.get("BODYSTRUCTURE").and_then(structure::parse).map(Layout::of)
    }

    fn summary(
        &mut self,
        at: &Locator,
        memory: &mut Allowance,
    ) -> Result<(Summary, Option<Layout>)> {
        let block = self.header_block()?;
        let footprint = self.footprint() + Summary::footprint_of(&block);
        memory.spend(footprint)?;
        let received = self.get("INTERNALDATE").map(Value::text).unwrap_or_default();
        let received = DateTime::parse_from_str(received.trim(), "%d-%b-%Y %H:%M:%S %z");
        let summary = Summary {
            at: at.clone(),
            flags: self.flags(),
            received: received.unwrap_or_default().to_utc(),
            size: self.get("RFC822.SIZE").and_then(Value::number).unwrap_or(0),
            headers: Headers::parse(&block),
            layout: Layout::default(),
            thread: self.get("X-GM-THRID").and_then(Value::number),
            footprint,
        };
        Ok((summary, self.layout()))
    }
}

/// A message whose folder is gone is gone itself.
pub(super) fn in_folder(visited: &mut Result<Visited>) -> Result<&mut Visited> {
    visited.as_mut().map_err(|error| match error {
        Error::NoFolder(_) => Error::Gone,
        error => error.clone(),
    })
}

/// About how many bytes a part takes in memory.
fn footprint(part: &Part) -> usize {
    let texts = [&part.name, &part.content_id, &part.charset, &part.method].into_iter().flatten();
    size_of::<Part>() + texts.chain([&part.media_type]).map(String::len).sum::<usize>()
}

/// As for a message that is scanned here.
const LARGEST_HEADER_BLOCK: u64 = 1 << 20;
