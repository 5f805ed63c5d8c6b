//! Searches, a page at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Body, Store, check_footprint};
use crate::budget::LARGEST_STEP;
use crate::{Error, Known, Limit, Locator, Matches, Query, Result, Summary, UidSet};

/// Where to search.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// The folder with this real name, latest arrival first.
    Folder(String),
    /// All but Trash and Junk, latest date first, each message once.
    Everywhere,
}

/// How far a search has come. Mail that arrives or leaves between pages shifts nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    bookmarks: BTreeMap<String, Bookmark>,
    /// Who the messages given so far are, so that a copy in another folder is not given too.
    identities: BTreeSet<u64>,
    /// How many messages were given so far.
    pub given: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Bookmark {
    validity: u32,
    /// Every UID from this one up is done with, and so are those in `passed`.
    below: u32,
    passed: BTreeSet<u32>,
}

/// One page of a search.
pub struct Page {
    /// How many messages match in all.
    pub total: Total,
    /// Those of this page.
    pub messages: Vec<Summary>,
    /// What was not searched, and why.
    pub gaps: Vec<Gap>,
    start: Position,
    lanes: Vec<Lane>,
    /// Matches that will never be given: copies, and mail that went meanwhile.
    dropped: Vec<Locator>,
    everywhere: bool,
}

/// A folder that was not searched whole.
pub struct Gap {
    /// Its name.
    pub folder: String,
    /// Why not.
    pub reason: String,
}

/// A count, and how sure it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Total {
    /// Exactly this many.
    Exact(usize),
    /// Not every candidate has been examined.
    AtLeast(usize),
    /// Copies in several folders may have been counted more than once.
    AtMost(usize),
}

/// One folder's share of a search.
struct Lane {
    folder: Arc<str>,
    validity: u32,
    matching: UidSet,
    /// Older than all of `matching`, and still to be judged here.
    unjudged: UidSet,
    unverified: bool,
}

impl Store {
    /// Up to `limit` messages that match `query`, from `start` on.
    pub async fn search(
        &self,
        scope: &Scope,
        query: &Query,
        limit: usize,
        start: Position,
    ) -> Result<Page> {
        let mut page = Page {
            total: Total::Exact(0),
            messages: Vec::new(),
            gaps: Vec::new(),
            start,
            lanes: Vec::new(),
            dropped: Vec::new(),
            everywhere: *scope == Scope::Everywhere,
        };
        let folders = match scope {
            Scope::Folder(folder) => {
                if *query == Query::default() && self.list_quickly(folder, limit, &mut page).await?
                {
                    return Ok(page);
                }
                vec![folder.clone()]
            }
            Scope::Everywhere => {
                Self::searchable(&self.list().await?).into_iter().map(|f| f.name).collect()
            }
        };

        for (folder, matches) in folders.iter().zip(self.mailbox.find(&folders, query).await?) {
            match matches.and_then(|matches| page.add_lane(folder, matches, query)) {
                Err(error) if page.everywhere => page.add_gap(folder, &error),
                added => added?,
            }
        }
        self.judge_candidates(query, limit, &mut page).await?;
        self.fill(limit, &mut page).await?;
        Ok(page)
    }

    async fn list_quickly(&self, folder: &str, limit: usize, page: &mut Page) -> Result<bool> {
        let bookmark = page.start.bookmarks.get(folder);
        let newest = self.mailbox.newest(folder, bookmark.map(|mark| mark.below), limit).await?;
        let Some(newest) = newest else { return Ok(false) };
        if let Some(Summary { at: oldest, .. }) = newest.messages.last() {
            if bookmark.is_some_and(|mark| mark.validity != oldest.validity) {
                return Err(Error::Stale);
            }
            page.lanes.push(Lane {
                folder: oldest.folder.clone(),
                validity: oldest.validity,
                matching: newest.messages.iter().map(|message| message.at.uid).collect(),
                unjudged: UidSet::from_iter(newest.more.then_some(oldest.uid.saturating_sub(1))),
                unverified: false,
            });
        }
        self.remember(&newest.messages);
        (page.total, page.messages) = (Total::Exact(newest.total), newest.messages);
        Ok(true)
    }

    /// Examines what the mailbox could not judge, in growing batches, until the page is full.
    async fn judge_candidates(&self, query: &Query, limit: usize, page: &mut Page) -> Result<()> {
        let (began, mut batch) = (Instant::now(), FIRST_BATCH);
        loop {
            let unfilled =
                |lane: &&mut Lane| lane.matching.len() <= limit && !lane.unjudged.is_empty();
            let mut lanes: Vec<_> = page.lanes.iter_mut().filter(unfilled).collect();
            if lanes.is_empty() {
                return Ok(());
            }
            if began.elapsed() > JUDGING_TIME {
                let gap = |lane: &&mut Lane| Gap {
                    folder: lane.folder.to_string(),
                    reason: format!(
                        "{} older messages have not been examined yet",
                        lane.unjudged.len()
                    ),
                };
                page.gaps.extend(lanes.iter().map(gap));
                return Ok(());
            }

            let unverified = lanes.iter().any(|lane| lane.unverified);
            let share = MOST_CANDIDATES.div_ceil(lanes.len());
            let mut candidates = Vec::new();
            for lane in &mut lanes {
                let count = share.min(if unverified { FIRST_BATCH } else { batch });
                let uids = lane.unjudged.take_newest(count);
                candidates.extend(uids.into_iter().map(|uid| lane.locate(uid)));
            }
            for (at, verdict) in
                candidates.iter().zip(self.judge(&candidates, query, unverified).await?)
            {
                match (verdict, lanes.iter_mut().find(|lane| lane.folder == at.folder)) {
                    (Ok(true), Some(lane)) => lane.matching.extend([at.uid..=at.uid]),
                    (Ok(_) | Err(Error::Gone), _) => {}
                    (Err(error), _) => Gap::note(&mut page.gaps, &at.folder, &error),
                }
            }
            batch = LARGEST_STEP.min(batch * 4);
        }
    }

    async fn judge(
        &self,
        candidates: &[Locator],
        query: &Query,
        unverified: bool,
    ) -> Result<Vec<Result<bool>>> {
        let wanted = |has_files: bool| query.has_files.is_none_or(|wanted| wanted == has_files);
        if !unverified {
            let marks = self.mailbox.have_files(candidates).await?;
            return Ok(marks.into_iter().map(|mark| mark.map(wanted)).collect());
        }
        let mut verdicts = Vec::new();
        for some in candidates.chunks(BODIES_AT_ONCE) {
            verdicts.extend(self.read(some, SEARCHED_BYTES).await?.into_iter().map(|message| {
                let message = message?;
                let texts = message.plain.iter().chain(&message.rich);
                let body: String =
                    texts.map(|(Body::Plain(text) | Body::Html(text))| text.as_str()).collect();
                Ok(wanted(message.summary.layout.has_attachments())
                    && query.matches(&message.summary, &body))
            }));
        }
        Ok(verdicts)
    }

    async fn fill(&self, limit: usize, page: &mut Page) -> Result<()> {
        let matching: usize = page.lanes.iter().map(|lane| lane.matching.len()).sum();
        // A few more summaries buy an exact order and count across folders.
        let depth = if page.everywhere && matching <= SORTED_WHOLE { matching } else { limit };
        let heads = page
            .lanes
            .iter()
            .flat_map(|lane| lane.matching.newest_first().take(depth).map(|uid| lane.locate(uid)));
        let heads: Vec<_> = heads.take(MOST_COMPARED + 1).collect();
        if heads.len() > MOST_COMPARED {
            return Err(Error::OverBudget(Limit::Count(MOST_COMPARED, "messages to put in order")));
        }

        let (mut seen, mut failure) = (page.start.identities.clone(), None);
        // Only a page's worth is kept from step to step, however many folders there are.
        for some in heads.chunks(LARGEST_STEP) {
            let summaries = self.fetch_summaries(some, Known::JustFound).await?;
            for (at, summary) in some.iter().zip(summaries) {
                match summary {
                    Ok(summary) if !page.everywhere || seen.insert(identity(&summary)) => {
                        page.messages.push(summary);
                        continue;
                    }
                    Ok(_) | Err(Error::Gone) => {}
                    Err(error) => page.add_gap(&at.folder, failure.insert(error)),
                }
                page.dropped.push(at.clone());
            }
            if page.everywhere {
                page.messages.sort_by_key(|message| std::cmp::Reverse(message.date()));
            }
            page.messages.truncate(limit);
            check_footprint(&page.messages)?;
        }
        if let Some(error) = failure.filter(|_| page.messages.is_empty()) {
            return Err(error);
        }

        let count = page.start.given + matching - page.dropped.len();
        page.total = match page.lanes.iter().filter(|lane| !lane.matching.is_empty()).count() {
            _ if page.lanes.iter().any(|lane| !lane.unjudged.is_empty()) => Total::AtLeast(count),
            2.. if heads.len() < matching => Total::AtMost(count),
            _ => Total::Exact(count),
        };
        Ok(())
    }
}

impl Page {
    /// Where to go on if only the first `shown` messages are given. `None` if nothing is left.
    pub fn after(&self, shown: usize) -> Option<Position> {
        let shown = self.messages.get(..shown).unwrap_or(&self.messages);
        let (mut next, mut more) = (self.start.clone(), false);
        next.given += shown.len();
        next.identities.extend(shown.iter().filter(|_| self.everywhere).map(identity));
        for lane in &self.lanes {
            let done = shown.iter().map(|message| &message.at).chain(&self.dropped);
            let mut passed: BTreeSet<_> =
                done.filter(|at| at.folder == lane.folder).map(|at| at.uid).collect();
            passed.extend(
                next.bookmarks.remove(&*lane.folder).into_iter().flat_map(|mark| mark.passed),
            );

            let mut uids = lane.matching.newest_first().chain(lane.unjudged.newest_first());
            let newest_left = uids.find(|uid| !passed.contains(uid));
            let below = newest_left.map_or(0, |uid| uid.saturating_add(1));
            more |= newest_left.is_some();
            passed.retain(|uid| *uid < below);
            next.bookmarks.insert(
                lane.folder.to_string(),
                Bookmark { validity: lane.validity, below, passed },
            );
        }
        more.then_some(next)
    }

    fn add_lane(&mut self, folder: &str, matches: Matches, query: &Query) -> Result<()> {
        let Matches { validity, mut uids, unverified, partial } = matches;
        if let Some(mark) = self.start.bookmarks.get(folder) {
            if mark.validity != validity {
                return Err(Error::Stale);
            }
            uids.keep_below(mark.below);
            mark.passed.iter().for_each(|uid| uids.remove(*uid));
        }
        let judged = !unverified && query.has_files.is_none();
        let (matching, unjudged) =
            if judged { (uids, UidSet::default()) } else { (UidSet::default(), uids) };
        self.lanes.push(Lane { folder: folder.into(), validity, matching, unjudged, unverified });
        self.gaps.extend(partial.map(|reason| Gap { folder: folder.to_owned(), reason }));
        Ok(())
    }

    fn add_gap(&mut self, folder: &str, error: &Error) {
        Gap::note(&mut self.gaps, folder, error);
    }
}

impl Gap {
    pub(super) fn note(gaps: &mut Vec<Self>, folder: &str, error: &Error) {
        if !gaps.iter().any(|gap| gap.folder == folder) {
            gaps.push(Self { folder: folder.to_owned(), reason: error.to_string() });
        }
    }
}

impl Lane {
    fn locate(&self, uid: u32) -> Locator {
        Locator { folder: self.folder.clone(), validity: self.validity, uid }
    }
}

/// The same for copies of one message. A Message-ID alone could be forged to hide another.
pub(super) fn identity(message: &Summary) -> u64 {
    let (headers, mut hasher) = (&message.headers, DefaultHasher::new());
    (&headers.message_id, &headers.from, headers.date, &headers.subject).hash(&mut hasher);
    headers.message_id.is_none().then_some(&message.at).hash(&mut hasher);
    hasher.finish()
}

const FIRST_BATCH: usize = 500;
/// In one round, from all folders together.
const MOST_CANDIDATES: usize = 20_000;
const JUDGING_TIME: Duration = Duration::from_secs(15);
const BODIES_AT_ONCE: usize = 100;
const SEARCHED_BYTES: u64 = 1 << 20;
const SORTED_WHOLE: usize = 200;
const MOST_COMPARED: usize = 500_000;
