//! The conversation that a message belongs to, across folders.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::search::identity;
use super::{Gap, Store, check_footprint};
use crate::compose::base_subject;
use crate::mailbox::only;
use crate::{Error, Field, Locator, Matches, Query, Result, Role, Summary, Term};

/// A conversation.
pub struct Thread {
    /// Its messages, oldest first, each once, without drafts.
    pub messages: Vec<Summary>,
    /// What was not searched, and why.
    pub gaps: Vec<Gap>,
}

impl Store {
    /// The messages that are linked to the one at `at` by Message-ID. A shared subject only
    /// makes a candidate.
    pub async fn thread(&self, at: &Locator) -> Result<Thread> {
        let start = only(self.recent_summaries(std::slice::from_ref(at)).await)?;
        let mut thread = Thread { messages: Vec::new(), gaps: Vec::new() };
        let folders = self.thread_folders(at, &mut thread.gaps).await?;

        // Most programs name the first message in every reply, so one search usually finds all.
        let root = ids(&start).next().cloned();
        let mut searched: BTreeSet<_> =
            root.iter().chain(&start.headers.message_id).cloned().collect();
        let subject = base_subject(&start.headers.subject);
        let mut query = Query { thread: start.thread, ..linked_to(&searched) };
        // Others name only the parent. Their subject saves a search for each generation.
        let mut subject =
            (subject.len() > 3 && subject.is_ascii()).then(|| Term::new(Field::Subject, subject));

        let mut candidates = vec![start];
        for _ in 0..MOST_ROUNDS {
            let found =
                self.thread_candidates(&folders, &query, subject.take(), &mut thread.gaps).await?;
            let unseen: Vec<_> =
                found.into_iter().filter(|at| !candidates.iter().any(|c| c.at == *at)).collect();
            for (at, summary) in unseen.iter().zip(self.summaries(&unseen).await?) {
                match summary {
                    Ok(summary) => candidates.push(summary),
                    Err(Error::Gone) => {}
                    Err(error) => Gap::note(&mut thread.gaps, &at.folder, &error),
                }
            }
            check_footprint(&candidates)?;
            thread.messages = members(&candidates);

            let names_root = |message: &Summary| ids(message).any(|id| Some(id) == root.as_ref());
            let found_ids: BTreeSet<_> =
                thread.messages.iter().flat_map(|m| &m.headers.message_id).collect();
            let orderly = thread.messages.iter().all(names_root);
            let open = thread
                .messages
                .iter()
                .flat_map(ids)
                .filter(|id| !orderly || !found_ids.contains(id));
            let open: BTreeSet<_> =
                open.filter(|id| !searched.contains(*id)).take(MOST_IDS).cloned().collect();
            if open.is_empty() || query.thread.is_some() {
                break;
            }
            query = linked_to(&open);
            searched.extend(open);
        }

        let mut seen = BTreeSet::new();
        thread.messages.retain(|message| message.at == *at || !message.flags.draft);
        thread.messages.retain(|message| seen.insert(identity(message)));
        thread.messages.sort_by_key(|message| (message.date(), message.headers.references.len()));
        Ok(thread)
    }

    async fn thread_folders(&self, at: &Locator, gaps: &mut Vec<Gap>) -> Result<Vec<String>> {
        let mut folders = Self::searchable(&self.folders().await?);
        folders.retain(|folder| folder.role != Some(Role::Drafts));
        if folders.len() > MOST_FOLDERS {
            folders.retain(|folder| {
                folder.role.is_some() || folder.name.to_lowercase().contains("archiv")
            });
            let reason = "there are too many; only INBOX, Sent and archives were searched".into();
            gaps.push(Gap { folder: "other folders".into(), reason });
        }
        let mut names: Vec<_> = folders.into_iter().map(|folder| folder.name).collect();
        if !names.iter().any(|name| *name == *at.folder) {
            names.push(at.folder.to_string());
        }
        Ok(names)
    }

    async fn thread_candidates(
        &self,
        folders: &[String],
        linked: &Query,
        mut subject: Option<Term>,
        gaps: &mut Vec<Gap>,
    ) -> Result<Vec<Locator>> {
        loop {
            let mut query = linked.clone();
            query.terms.iter_mut().for_each(|any| any.extend(subject.clone()));
            let (mut found, mut count) = (Vec::new(), 0_usize);
            for (folder, matches) in folders.iter().zip(self.mailbox.find(folders, &query).await?) {
                match matches {
                    Err(error) => Gap::note(gaps, folder, &error),
                    Ok(Matches { validity, uids, .. }) => {
                        count = count.saturating_add(uids.len());
                        let folder = Arc::<str>::from(folder.as_str());
                        let locate = |uid| Locator { folder: folder.clone(), validity, uid };
                        let room = MOST_MESSAGES - found.len();
                        found.extend(uids.newest_first().take(room).map(locate));
                    }
                }
            }
            // A subject such as "Invoice" is no help.
            if count > MOST_BY_SUBJECT && subject.take().is_some() {
                continue;
            }
            if count > MOST_MESSAGES {
                let reason = format!("only {MOST_MESSAGES} of its {count} messages are shown");
                gaps.push(Gap { folder: "the conversation".into(), reason });
            }
            return Ok(found);
        }
    }
}

/// The ids that a message names, from its first ancestor to its own.
fn ids(message: &Summary) -> impl Iterator<Item = &String> {
    message.headers.ancestors().chain(&message.headers.message_id).filter(|id| id.is_ascii())
}

fn linked_to(ids: &BTreeSet<String>) -> Query {
    Query::any_of(
        ids.iter().flat_map(|id| [Term::new(Field::MessageId, id), Term::new(Field::Parent, id)]),
    )
}

/// Those of `candidates` that some chain of ids joins to the first.
fn members(candidates: &[Summary]) -> Vec<Summary> {
    let Some((first, rest)) = candidates.split_first() else { return Vec::new() };
    let (mut members, mut rest) = (vec![first], Vec::from_iter(rest));
    let mut known: BTreeSet<_> = ids(first).collect();
    loop {
        let before = members.len();
        rest.retain(|other| {
            let joined = ids(other).any(|id| known.contains(id))
                || first.thread.is_some() && other.thread == first.thread;
            if joined {
                known.extend(ids(other));
                members.push(other);
            }
            !joined
        });
        if members.len() == before {
            return members.into_iter().cloned().collect();
        }
    }
}

const MOST_ROUNDS: usize = 8;
const MOST_FOLDERS: usize = 40;
const MOST_BY_SUBJECT: usize = 400;
const MOST_MESSAGES: usize = 5000;
/// Keeps a search within the 8,192 bytes that a command may have.
const MOST_IDS: usize = 24;
