//! Commands that change a mailbox. None is ever repeated, and none is a plain EXPUNGE or CLOSE,
//! which would also remove what other programs have marked.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::Imap;
use super::command::{Command, Piece, is_keyword, quoted_name};
use super::exchange::Answer;
use super::fetch::in_folder;
use super::session::Session;
use super::visit::{Visit, by_folder, in_order};
use crate::compose::Outgoing;
use crate::mailbox::only;
use crate::{Change, Error, Flags, Locator, Result};

/// Something to do to messages of the open folder that are known to be there.
#[async_trait]
pub(super) trait Step: Sync {
    type Outcome: Clone + Send;

    /// The outcome for each UID. One that is left out went missing meanwhile.
    async fn apply(&self, session: &mut Session, uids: &[u32]) -> Result<Outcomes<Self::Outcome>>;
}

pub(super) type Outcomes<T> = BTreeMap<u32, Result<T>>;

impl Imap {
    /// Folder by folder: one round trip proves that the ids still hold, and then `step` runs.
    pub(super) async fn change<S: Step>(
        &self,
        messages: &[Locator],
        step: &S,
    ) -> Result<Vec<Result<S::Outcome>>> {
        let mut answers = Vec::new();
        for (folder, messages) in by_folder(messages) {
            let (indexes, messages): (Vec<_>, Vec<_>) = messages.into_iter().unzip();
            match self.change_in(folder, &messages, step).await {
                Ok(outcomes) => answers.extend(indexes.into_iter().zip(outcomes)),
                Err(error) => {
                    answers.extend(indexes.into_iter().map(|index| (index, Err(error.clone()))))
                }
            }
        }
        Ok(in_order(answers))
    }

    async fn change_in<S: Step>(
        &self,
        folder: &str,
        messages: &[&Locator],
        step: &S,
    ) -> Result<Vec<Result<S::Outcome>>> {
        let uids: Vec<_> = messages.iter().map(|at| at.uid).collect();
        let fetches = Command::for_uids("FETCH", &uids, |fetch| fetch.syntax("(UID FLAGS)"));
        let visit = Visit { writable: true, ..Visit::fetching(folder, fetches, uids.len()) };
        let (mut session, visited) = self.visit(|_| vec![visit.clone()]).await?;
        let mut visited = only(Ok(visited));
        let visited = in_folder(&mut visited)?;
        if !visited.selected.writable {
            return Err(Error::Unsupported("change that folder, which is read-only"));
        }

        let present: Vec<_> =
            messages.iter().map(|at| visited.message(at).map(|_| at.uid)).collect();
        let uids: Vec<_> = present.iter().flatten().copied().collect();
        let outcomes = match uids.is_empty() {
            true => Outcomes::new(),
            false => step.apply(&mut session, &uids).await.map_err(Error::into_interrupted)?,
        };
        let outcome = |uid: Result<u32>| outcomes.get(&uid?).cloned().unwrap_or(Err(Error::Gone));
        Ok(present.into_iter().map(outcome).collect())
    }
}

#[async_trait]
impl Step for Change {
    type Outcome = ();

    async fn apply(&self, session: &mut Session, uids: &[u32]) -> Result<Outcomes<()>> {
        let system =
            [(self.seen, "\\Seen"), (self.answered, "\\Answered"), (self.flagged, "\\Flagged")];
        let mut stores: Vec<_> = system
            .iter()
            .filter_map(|(on, flag)| Some(((*on)?, format!("FLAGS.SILENT ({flag})"))))
            .collect();
        for (on, label) in [(true, &self.add_label), (false, &self.remove_label)] {
            stores.extend(
                label
                    .as_deref()
                    .map(|label| session.label_item(label))
                    .transpose()?
                    .map(|item| (on, item)),
            );
        }
        let commands = stores.iter().flat_map(|(on, item)| store(uids, *on, item));
        check_all(&session.exchange(commands.collect()).await?, "change the flags")?;
        Ok(uids.iter().map(|uid| (*uid, Ok(()))).collect())
    }
}

pub(super) struct Erase;

#[async_trait]
impl Step for Erase {
    type Outcome = ();

    async fn apply(&self, session: &mut Session, uids: &[u32]) -> Result<Outcomes<()>> {
        session.remove(uids).await?;
        Ok(uids.iter().map(|uid| (*uid, Ok(()))).collect())
    }
}

impl Session {
    pub(super) async fn append(
        &mut self,
        folder: &str,
        flags: &Flags,
        message: &Outgoing,
    ) -> Result<Option<Locator>> {
        let flags =
            [(flags.seen, "\\Seen"), (flags.draft, "\\Draft"), (flags.flagged, "\\Flagged")];
        let flags: Vec<_> = flags.iter().filter(|(on, _)| *on).map(|(_, flag)| *flag).collect();
        let append =
            Command::new("APPEND").folder(folder).syntax(format!("({}) ", flags.join(" ")));
        let answer = self.run(append.piece(Piece::Message(message.clone())).slow()).await;
        let answer = answer.map_err(Error::into_interrupted)?;
        if answer.status.code("TRYCREATE").is_some() {
            return Err(Error::NoFolder(folder.to_owned()));
        }
        answer.check("store the message")?;
        if self.selected.as_ref().is_none_or(|open| open.folder != folder) {
            self.extents.entry(folder.to_owned()).and_modify(|extent| extent.messages += 1);
        }
        Ok(answer.status.code("APPENDUID").and_then(|code| {
            let (validity, uid) = code.split_once(' ')?;
            Some(Locator {
                folder: folder.into(),
                validity: validity.parse().ok()?,
                uid: uid.parse().ok()?,
            })
        }))
    }

    /// Marks messages as deleted, and expunges them if the server can do that to them alone.
    pub(super) async fn remove(&mut self, uids: &[u32]) -> Result<()> {
        let mut commands = store(uids, true, "FLAGS.SILENT (\\Deleted)");
        if self.has("UIDPLUS") {
            commands.extend(Command::for_uids("EXPUNGE", uids, Command::slow));
        }
        check_all(&self.exchange(commands).await?, "take it out of its old folder")
    }

    fn label_item(&self, label: &str) -> Result<String> {
        if self.is_gmail() {
            // These are Gmail's own, and one of them is Trash, which a mere mark must not reach.
            let plain = label.trim().to_lowercase();
            let is_own =
                ["\\", "[gmail]/", "[google mail]/"].iter().any(|start| plain.starts_with(start));
            if is_own || ["trash", "bin", "spam"].contains(&plain.as_str()) {
                return Err(Error::Unsupported(
                    "use one of Gmail's own folders as a label: move the mail there",
                ));
            }
            return Ok(format!("X-GM-LABELS ({})", quoted_name(label)));
        }
        if !is_keyword(label) {
            return Err(Error::Unsupported("use that label: write one ASCII word, such as To_do"));
        }
        // A server may answer OK to a keyword that it will forget.
        let kept = self.selected.as_ref().and_then(|selected| selected.permanent_flags.as_deref());
        if kept.is_some_and(|kept| !kept.contains("\\*") && !kept.contains(&label.to_lowercase())) {
            return Err(Error::Unsupported("keep labels: use flagged, or move to a folder"));
        }
        Ok(format!("FLAGS.SILENT ({label})"))
    }
}

fn store(uids: &[u32], on: bool, item: &str) -> Vec<Command> {
    let sign = if on { '+' } else { '-' };
    Command::for_uids("STORE", uids, |store| store.syntax(format!("{sign}{item}")))
}

pub(super) fn check_all(answers: &[Answer], action: &'static str) -> Result<()> {
    answers.iter().try_for_each(|answer| answer.check(action))
}
