//! Moving messages, with MOVE (RFC 6851) and UIDPLUS (RFC 4315) or without them.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use async_trait::async_trait;

use super::changes::{Outcomes, Step, check_all};
use super::command::Command;
use super::response::runs;
use super::session::Session;
use super::visit::{Visit, Visited};
use crate::mailbox::only;
use crate::{Locator, Result};

pub(super) struct Move<'a> {
    pub(super) to: &'a str,
}

#[async_trait]
impl Step for Move<'_> {
    type Outcome = Option<Locator>;

    async fn apply(&self, session: &mut Session, uids: &[u32]) -> Result<Outcomes<Self::Outcome>> {
        let trail = match session.has("UIDPLUS") {
            true => None,
            false => self.lay_trail(session, uids).await?,
        };
        let verb = if session.has("MOVE") { "MOVE" } else { "COPY" };
        let commands = Command::for_uids(verb, uids, |command| command.folder(self.to).slow());
        let answers = session.exchange(commands).await?;

        // Only COPYUID tells what a refused MOVE did move, or which messages had just gone.
        let codes = answers.iter().flat_map(|answer| answer.codes("COPYUID"));
        let codes = codes.filter(|_| session.has("UIDPLUS"));
        let asked = uids.iter().copied().collect();
        let mut outcomes: Outcomes<_> =
            codes.filter_map(|code| self.copied(code, &asked)).flatten().collect();
        let verdict = check_all(&answers, "move it");
        if verdict.is_err() || outcomes.is_empty() {
            for uid in uids {
                outcomes.entry(*uid).or_insert_with(|| verdict.clone().map(|()| None));
            }
        }

        let copied: Vec<_> =
            outcomes.iter().filter(|(_, new)| new.is_ok()).map(|(uid, _)| *uid).collect();
        if verb == "COPY" && !copied.is_empty() {
            session.remove(&copied).await?;
        }
        // The move is done, whether or not the new places can be learnt.
        if let (Some(trail), Ok(())) = (trail, verdict) {
            outcomes.extend(self.follow_trail(session, trail).await.unwrap_or_default());
        }
        Ok(outcomes)
    }
}

/// What tells the moved messages among the newcomers in their new folder.
struct Trail {
    marks: Vec<(u32, u64)>,
    held_before: u64,
}

impl Move<'_> {
    /// RFC 4315 §3: the new UIDVALIDITY, the old UIDs, and the new ones in the same order.
    /// Only those that were `asked` for are believed, since the originals are expunged next.
    fn copied(&self, code: &str, asked: &BTreeSet<u32>) -> Option<Outcomes<Option<Locator>>> {
        let mut words = code.split(' ');
        let (folder, validity) = (Arc::<str>::from(self.to), words.next()?.parse().ok()?);
        let mut set = || runs(words.next()?.as_bytes()).collect::<Option<Vec<_>>>();
        let pairs = set()?.into_iter().flatten().zip(set()?.into_iter().flatten());
        let pairs = pairs.take(asked.len()).filter(|(old, _)| asked.contains(old));
        let place = |uid| Ok(Some(Locator { folder: folder.clone(), validity, uid }));
        Some(pairs.map(|(old, new)| (old, place(new))).collect())
    }

    async fn lay_trail(&self, session: &mut Session, uids: &[u32]) -> Result<Option<Trail>> {
        let Some(folder) = session.selected.as_ref().map(|selected| selected.folder.clone()) else {
            return Ok(None);
        };
        let fetches = Command::for_uids("FETCH", uids, |fetch| fetch.syntax(MARK));
        let marks =
            marks(only(session.visit(&[Visit::fetching(&folder, fetches, uids.len())]).await)?);
        let counts = only(session.status(&[self.to.to_owned()]).await);
        Ok(counts.ok().map(|counts| Trail { marks, held_before: counts.total }))
    }

    async fn follow_trail(
        &self,
        session: &mut Session,
        trail: Trail,
    ) -> Result<Outcomes<Option<Locator>>> {
        let fetch = Command::new(format!("FETCH {}:* {MARK}", trail.held_before + 1));
        let visit = Visit::fetching(self.to, vec![fetch], trail.marks.len());
        let visited = only(session.visit(&[visit]).await)?;
        let (folder, validity) = (Arc::<str>::from(self.to), visited.selected.validity);
        let mut newcomers = marks(visited);
        let places = trail.marks.into_iter().filter_map(|(old, mark)| {
            let (uid, _) = newcomers.remove(newcomers.iter().position(|(_, same)| *same == mark)?);
            Some((old, Ok(Some(Locator { folder: folder.clone(), validity, uid }))))
        });
        Ok(places.collect())
    }
}

/// Each message's UID, and a hash of the headers that tell it from others.
fn marks(visited: Visited) -> Vec<(u32, u64)> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let marks = visited
        .fetched
        .into_iter()
        .filter_map(|(uid, mut items)| Some((uid, hasher.hash_one(items.header_block().ok()?))));
    marks.collect()
}

const MARK: &str = "(UID BODY.PEEK[HEADER.FIELDS (MESSAGE-ID DATE FROM SUBJECT)])";
