//! Commands that need a folder open, for any number of folders in one round trip.

use std::collections::BTreeMap;

use super::command::Command;
use super::exchange::Answer;
use super::response::Data;
use super::session::{Selected, Session};
use super::value::Value;
use crate::mailbox::only;
use crate::{Error, Known, Locator, Result, UidSet};

/// Commands to run in one folder. They are sent before it is known to be the right one, and may
/// be sent twice, so they must only read.
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) folder: String,
    pub(super) writable: bool,
    pub(super) commands: Vec<Command>,
    /// How many messages it fetches. `None` for a search, which any change can affect.
    pub(super) fetches: Option<usize>,
    /// The highest UID that it names, where that may be news to the connection.
    pub(super) newest: u32,
    pub(super) known: Known,
}

/// What a [`Visit`] brought.
pub(super) struct Visited {
    pub(super) selected: Selected,
    /// What the server reported of other programs' doings in a folder that was already open.
    pub(super) news: News,
    /// The first is for opening the folder. Untagged data may stand under any of them.
    pub(super) answers: Vec<Answer>,
    /// By UID, since a server may answer pipelined commands in any order.
    pub(super) fetched: BTreeMap<u32, Items>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum News {
    None,
    ArrivedOrMarked,
    Removed,
}

/// The FETCH items of one message, by upper-case name.
#[derive(Default)]
pub(super) struct Items(Vec<(String, Value)>);

impl Visit {
    pub(super) fn searching(folder: &str, search: Command) -> Self {
        Self { fetches: None, ..Self::fetching(folder, vec![search], 0) }
    }

    pub(super) fn fetching(folder: &str, commands: Vec<Command>, messages: usize) -> Self {
        Self {
            folder: folder.to_owned(),
            writable: false,
            commands,
            fetches: Some(messages),
            newest: 0,
            known: Known::Earlier,
        }
    }

    fn is_outdated(&self, visited: &Visited) -> bool {
        let missed = self.fetches.is_none_or(|wanted| visited.fetched.len() < wanted);
        visited.news == News::Removed || visited.news == News::ArrivedOrMarked && missed
    }
}

impl Session {
    pub(super) async fn visit(&mut self, visits: &[Visit]) -> Result<Vec<Result<Visited>>> {
        let mut visited = self.visit_once(visits).await?;
        // Dovecot runs pipelined commands before the NOOP ahead of them has caught up with the
        // folder. Only the first folder can have been open already.
        if let (Some(visit), Some(first)) = (visits.first(), visited.first_mut())
            && first.as_ref().is_ok_and(|first| visit.is_outdated(first))
        {
            *first = only(self.visit_once(std::slice::from_ref(visit)).await);
        }
        Ok(visited)
    }

    pub(super) async fn visit_once(&mut self, visits: &[Visit]) -> Result<Vec<Result<Visited>>> {
        if visits.is_empty() {
            return Ok(Vec::new());
        }
        let first_is_open =
            visits.first().zip(self.selected.as_ref()).is_some_and(|(visit, open)| {
                // Opening it anew shows mail that has just arrived, with no second try.
                let knows_all = open.next_uid == 0 || visit.newest < open.next_uid;
                open.folder == visit.folder && open.writable >= visit.writable && knows_all
            });
        let is_open = |index| index == 0 && first_is_open;
        let commands = visits.iter().enumerate().flat_map(|(index, visit)| {
            let opening = match is_open(index) {
                true => Command::new("NOOP"),
                false => Command::open(&visit.folder, visit.writable),
            };
            std::iter::once(opening).chain(visit.commands.iter().cloned())
        });
        let is_current = first_is_open
            && visits.iter().all(|visit| visit.known == Known::JustFound)
            && self.may_catch_up_later();

        let answers = self.exchange(commands.skip(is_current.into()).collect()).await?;
        let mut answers = is_current.then(Answer::needless).into_iter().chain(answers);
        let visited = visits.iter().enumerate().map(|(index, visit)| {
            let answers = answers.by_ref().take(1 + visit.commands.len()).collect();
            Visited::of(visit, answers, is_open(index))
        });
        Ok(visited.collect())
    }
}

impl Visited {
    fn of(visit: &Visit, mut answers: Vec<Answer>, was_open: bool) -> Result<Self> {
        let no_folder = || Error::NoFolder(visit.folder.clone());
        let opening = answers.first().ok_or_else(no_folder)?;
        if !opening.status.ok && opening.status.mentions(NO_SUCH_FOLDER) {
            return Err(no_folder());
        }
        opening.check("open the folder")?;
        let selected =
            answers.last().and_then(|last| last.selected.clone()).ok_or_else(no_folder)?;

        let (mut news, mut fetched) = (News::None, BTreeMap::<u32, Items>::new());
        for (index, answer) in answers.iter_mut().enumerate() {
            for data in &mut answer.data {
                let told = match data {
                    Data::Exists(_) if was_open || index > 0 => News::ArrivedOrMarked,
                    Data::Expunge => News::Removed,
                    Data::Fetch(values) => {
                        let items = Items::of(std::mem::take(values));
                        let uid = items.get("UID").and_then(Value::number);
                        match uid.filter(|_| visit.fetches.is_some()) {
                            Some(uid) => {
                                fetched.entry(uid).or_default().0.extend(items.0);
                                continue;
                            }
                            None => News::ArrivedOrMarked,
                        }
                    }
                    _ => continue,
                };
                news = news.max(told);
            }
        }
        Ok(Self { selected, news, answers, fetched })
    }

    pub(super) fn check(&self, action: &'static str) -> Result<()> {
        self.answers.iter().try_for_each(|answer| answer.check(action))
    }

    /// The numbers that its SEARCH gave.
    pub(super) fn found(&self) -> UidSet {
        let sets =
            self.answers.iter().flat_map(|answer| &answer.data).filter_map(|data| match data {
                Data::Search(numbers) => Some(numbers),
                _ => None,
            });
        sets.flat_map(UidSet::runs).collect()
    }

    /// What was fetched of the message `at`. A server answers OK for a UID that is gone, so this
    /// is the only place where that shows.
    pub(super) fn message(&mut self, at: &Locator) -> Result<&mut Items> {
        if at.validity != self.selected.validity {
            return Err(Error::Stale);
        }
        let refusal = self.answers.iter().find(|answer| !answer.status.ok);
        let refusal =
            refusal.filter(|answer| !answer.status.mentions(&["expunge", "no longer exist"]));
        match self.fetched.get_mut(&at.uid) {
            Some(items) if !items.flags().deleted => Ok(items),
            Some(_) => Err(Error::Gone),
            None => Err(refusal.and_then(|no| no.check("fetch it").err()).unwrap_or(Error::Gone)),
        }
    }
}

impl Items {
    fn of(values: Vec<Value>) -> Self {
        let mut values = values.into_iter();
        let pairs = std::iter::from_fn(|| Some((values.next()?.upper(), values.next()?)));
        Self(pairs.map(|(name, value)| (Self::plain_name(&name), value)).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().rfind(|(found, _)| found == name).map(|(_, value)| value)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Value> {
        let index = self.0.iter().position(|(found, _)| found == name)?;
        Some(self.0.remove(index).1)
    }

    /// About how many bytes they take in memory.
    pub(super) fn footprint(&self) -> usize {
        self.0.iter().map(|(_, value)| value.footprint()).sum()
    }

    /// Servers differ in how they repeat a list of header names, and an offset of 0.
    fn plain_name(name: &str) -> String {
        if name.starts_with("BODY[HEADER") { "HEADER" } else { name.trim_end_matches("<0>") }.into()
    }
}

/// The indexes of `messages`, folder by folder.
pub(super) fn by_folder<'a>(
    messages: impl IntoIterator<Item = &'a Locator>,
) -> BTreeMap<&'a str, Vec<(usize, &'a Locator)>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for (index, at) in messages.into_iter().enumerate() {
        folders.entry(&*at.folder).or_default().push((index, at));
    }
    folders
}

/// Puts answers that were gathered folder by folder back in the order of the batch.
pub(super) fn in_order<T>(mut answers: Vec<(usize, T)>) -> Vec<T> {
    answers.sort_by_key(|(index, _)| *index);
    answers.into_iter().map(|(_, answer)| answer).collect()
}

/// Few servers send the NONEXISTENT code of RFC 5530.
const NO_SUCH_FOLDER: &[&str] = &["exist", "no such", "unknown mailbox", "not found"];
