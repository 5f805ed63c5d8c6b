//! A long search, shared between two connections.
//!
//! Without an index Dovecot reads every message, on one core for each connection. The providers
//! that keep an index answer sooner than another login would take, so they are asked once.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::try_join_all;

use super::command::Command;
use super::session::{Extent, Session, Software};
use super::visit::Visit;
use super::{Imap, Lease};
use crate::{Matches, Query, Result};

/// One connection's part of a search.
pub(super) struct Share<'a> {
    number: u32,
    /// The folders that are shared, and the UID that each would give its next message.
    folders: &'a BTreeMap<String, u32>,
}

impl Imap {
    pub(super) async fn search_in_shares(
        &self,
        folders: &[String],
        query: &Query,
    ) -> Result<Vec<Result<Matches>>> {
        let long = self.long_to_search(folders, query).await?;
        let shares = if long.is_empty() { 1 } else { SHARES };
        let search = |number| self.search_share(folders, query, Share { number, folders: &long });
        let mut found = try_join_all((0..shares).map(search)).await?.into_iter();

        let mut whole = found.next().unwrap_or_default();
        for share in found {
            let shared = whole.iter_mut().zip(folders).filter(|(_, name)| long.contains_key(*name));
            shared.zip(share).for_each(|((whole, _), part)| join(whole, part));
        }
        Ok(whole)
    }

    /// The first share covers every folder, and the others only those that are shared.
    async fn search_share(
        &self,
        folders: &[String],
        query: &Query,
        share: Share<'_>,
    ) -> Result<Vec<Result<Matches>>> {
        let own =
            folders.iter().filter(|name| share.number == 0 || share.folders.contains_key(*name));
        let plan = |session: &Session| -> Vec<_> {
            let whole = session.search_for(query, None);
            let visit = |name: &String| match share.uids(name) {
                None => Visit::searching(name, whole.clone()),
                uids => Visit::searching(name, session.search_for(query, uids)),
            };
            own.clone().map(visit).collect()
        };
        if let Some(mut session) = self.spare_lease(share.number as usize).await {
            let visits = plan(&session);
            if let Ok(visited) = session.visit(&visits).await {
                return Ok(session.matches(visited));
            }
        }
        let (session, visited) = self.visit(plan).await?;
        Ok(session.matches(visited))
    }

    /// A further connection, unless it is busy or the server will not give one.
    async fn spare_lease(&self, index: usize) -> Option<Lease<'_>> {
        let slot = self.slots.get(index).filter(|_| index > 0)?.try_lock().ok()?;
        let lease = self.ready(slot).await;
        self.grudges_connections.fetch_or(lease.is_err(), Relaxed);
        // News that arrived with the search would have it run twice, and this one has been idle.
        let mut session = lease.ok()?;
        if session.selected.is_some() {
            session.run(Command::new("NOOP")).await.ok()?;
        }
        Some(session)
    }

    async fn long_to_search(
        &self,
        folders: &[String],
        query: &Query,
    ) -> Result<BTreeMap<String, u32>> {
        if !query.reads_headers() || self.grudges_connections.load(Relaxed) {
            return Ok(BTreeMap::new());
        }
        // Only a search of bodies is slow enough to be worth a round trip for the folders' sizes.
        let look = |session: &Session| {
            let is_worth_it = session.has_no_index() && query.reads_bodies();
            let unknown = folders.iter().filter(|name| !session.extents.contains_key(*name));
            let unknown = unknown.filter(|_| is_worth_it);
            unknown.map(|name| Visit::fetching(name, Vec::new(), 0)).collect()
        };
        let (session, _) = self.visit(look).await?;
        let fewest = if query.reads_bodies() { FEWEST_BODIES } else { FEWEST_HEADERS };
        let long = |name: &String| {
            let Extent { messages, next_uid } = *session.extents.get(name)?;
            (session.has_no_index() && messages >= fewest).then(|| (name.clone(), next_uid))
        };
        Ok(folders.iter().filter_map(long).take(MOST_SHARED).collect())
    }
}

impl Session {
    /// Dovecot offers fuzzy searches when it has a search engine behind it.
    fn has_no_index(&self) -> bool {
        self.software == Software::Dovecot && !self.has("SEARCH=FUZZY")
    }
}

impl Share<'_> {
    /// Its UIDs in a folder that is shared. Stripes even out the gaps that deleted mail leaves,
    /// and the last runs to the end, so the shares cover every UID however old `next_uid` is.
    fn uids(&self, folder: &str) -> Option<String> {
        let width = (self.folders.get(folder)? / STRIPES).max(1);
        let stripes = (self.number..STRIPES).step_by(SHARES as usize).map(|stripe| {
            let last = if stripe + 1 == STRIPES { u32::MAX } else { (stripe + 1) * width };
            format!("{}:{last}", stripe * width + 1)
        });
        Some(stripes.collect::<Vec<_>>().join(","))
    }
}

/// A folder's result is whole only if every share of it is.
fn join(whole: &mut Result<Matches>, part: Result<Matches>) {
    let Ok(matches) = whole else { return };
    match part {
        Ok(part) if part.validity == matches.validity => {
            matches.uids.extend(part.uids.runs());
            matches.partial = matches.partial.take().or(part.partial);
        }
        Ok(_) => *whole = Err(crate::Error::Stale),
        Err(error) => *whole = Err(error),
    }
}

/// The third connection stays free for other calls, and a small server has no third core.
const SHARES: u32 = 2;
/// Each needs a command of its own. Any others are searched whole, by the first share.
const MOST_SHARED: usize = 100;
const STRIPES: u32 = 96;
/// Each of these takes Dovecot about a tenth of a second.
const FEWEST_BODIES: u32 = 2_000;
const FEWEST_HEADERS: u32 = 25_000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_cover_every_uid_once() {
        let mut rng = fastrand::Rng::with_seed(9);
        let random = std::iter::repeat_with(|| rng.u32(..) >> rng.u32(..32)).take(200);
        for next_uid in random.chain([0, 1, STRIPES, u32::MAX]) {
            let folders = BTreeMap::from([("a".to_owned(), next_uid)]);
            let share = |number| Share { number, folders: &folders }.uids("a").unwrap();
            let all = (0..SHARES).map(share).collect::<Vec<_>>().join(",");
            let bounds = all.split([',', ':']).map(|bound| bound.parse::<u64>().unwrap());
            let mut ranges = bounds.collect::<Vec<_>>().as_chunks::<2>().0.to_vec();
            ranges.sort_unstable();
            let after = ranges.iter().fold(1, |next, &[first, last]| {
                assert!(first == next && last >= first, "{next_uid}: {all}");
                last + 1
            });
            assert_eq!(after, 1 << 32);
        }
    }
}
