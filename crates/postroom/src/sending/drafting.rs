//! A composition gets its files, and is stored in Drafts: once, however often that is asked.

use std::sync::Arc;
use std::time::Duration;

use postroom_mail::compose::{Letter, Outgoing};
use postroom_mail::{Locator, Role};
use postroom_state::Memo;
use serde::{Deserialize, Serialize};

use super::clearance::Held;
use super::composition::{Basis, Composition, Fields};
use super::dispatch::{count_files, describe_contents, describe_recipients};
use super::finishing::file_infos;
use super::missing_files::FileRefusal;
use super::repeats::{Fingerprint, Request};
use super::sources::Sources;
use crate::Refusal;
use crate::connector::{Account, Connector, Named};
use crate::tools::Call;

/// Stores a draft. The one that it replaces goes to Trash only after that.
pub(crate) async fn save_draft(
    call: &Call,
    basis: Basis,
    fields: Fields,
) -> Result<String, Refusal> {
    let request = Request::of(call, &basis, &fields);
    let saving = async { Composition::prepare(call, basis, fields).await?.save(call).await };
    mindful_of_earlier(&call.connector, &request, saving).await
}

impl Composition {
    /// Keeps a message that may not leave as a draft, with nothing fetched from the web.
    pub(super) async fn hold(
        &self,
        connector: &Connector,
        mut sources: Sources,
        Held(reason): Held,
    ) -> Refusal {
        let (files, unfetched) = (sources.tally(), sources.drop_urls());
        let keeping = async {
            if unfetched > 0 {
                self.audience().note(connector, FileRefusal { files, split: false }).await?;
            }
            self.store(connector, &sources).await
        };
        let unfetched = match unfetched {
            0 => "",
            _ => " Nothing was fetched from the web, so the draft lacks those files.",
        };
        Refusal::new(match mindful_of_earlier(connector, &self.request, keeping).await {
            Ok(report) => format!(
                "{reason}. Tell the person: if they do want it sent, they can send the draft from their own \
                 mail program.{unfetched}\n{}",
                report.trim_end()
            ),
            Err(refusal) => {
                format!("{reason}. Tell the person. It was to be kept as a draft.\n{refusal}")
            }
        })
    }

    async fn save(&self, call: &Call) -> Result<String, Refusal> {
        let connector = &call.connector;
        let sources = self.sources(connector).await?;
        let permitted = may_fetch(call, &sources).map_err(|refusal| sources.failure(refusal));
        self.noting(connector, permitted).await?;
        let mut report = self.store(connector, &sources).await?;

        if let (Basis::Draft { .. }, Some(old)) = (&self.basis, &self.parent) {
            if self.replaces_files && old.files > 0 {
                report += &format!("These replace its {}.\n", count_files(old.files));
            }
            if self.words.is_some() && self.quote.is_some() {
                report += "The quoted message below its text was kept.\n";
            }
            report += &format!("The earlier version {}", trash(connector, &old.named).await);
        }
        Ok(report)
    }

    async fn store(&self, connector: &Connector, sources: &Sources) -> Result<String, Refusal> {
        let (letter, message, gathered) = self.seal(connector, sources).await?;
        let at = self.file_once(connector, &letter, &message).await?;
        let draft = describe_draft(connector, &self.account, at).await;
        let to = match letter.recipients().is_empty() {
            true => "nobody yet".to_owned(),
            false => describe_recipients(
                letter.to.iter().chain(&letter.cc).collect(),
                letter.bcc.iter().collect(),
            ),
        };
        let count = count_files(letter.attachments.len());
        let contents = describe_contents(&letter.subject, &file_infos(&letter));
        Ok(format!("Saved as {draft}, to {to}, with {count}.\n{contents}{}", gathered.notes))
    }

    /// The record comes before the draft, so that a process which dies in between leaves no twin.
    async fn file_once(
        &self,
        connector: &Connector,
        letter: &Letter,
        message: &Outgoing,
    ) -> Result<Option<Locator>, Refusal> {
        let content = self.fingerprint(letter);
        let subjects = [content.as_str(), self.request.key.as_str()];
        if let Some(earlier) = connector.state.recall::<Filing>(content.as_str()).await?
            && let Some(at) = earlier.find(&self.account).await?
        {
            connector.state.remember(&subjects, &earlier).await.ok();
            return Ok(Some(at));
        }
        let (account, message_id) = (self.account.key.clone(), message.message_id().to_owned());
        connector.state.remember(&subjects, &Filing { account, message_id }).await?;
        Ok(self.account.store.file_draft(message).await?)
    }

    /// The parent is part of it, so that an edit which changes nothing never finds the very draft
    /// that it goes on to remove.
    fn fingerprint(&self, letter: &Letter) -> Fingerprint {
        let from = std::slice::from_ref(&letter.from);
        let people = [from, &letter.to, &letter.cc, &letter.bcc]
            .map(|list| list.iter().map(ToString::to_string).collect::<Vec<_>>());
        let files: Vec<_> =
            letter.attachments.iter().map(|one| (one.file.info(), &one.content_id)).collect();
        let words = [&letter.subject, &letter.text.plain, &letter.text.html];
        Fingerprint::of(&(&self.account.key, self.parent_id(), people, words, files))
    }
}

/// A draft that postroom set out to store, filed under its content and under the call.
#[derive(Serialize, Deserialize)]
struct Filing {
    account: String,
    message_id: String,
}

impl Filing {
    async fn find(&self, account: &Account) -> Result<Option<Locator>, Refusal> {
        Ok(account.store.find_in(Role::Drafts, &self.message_id).await?.map(|draft| draft.at))
    }
}

impl Memo for Filing {
    const KIND: &'static str = "draft";
    /// Brief, since a mail program may keep the Message-ID of a draft that the person edits.
    const LIFETIME: Duration = Duration::from_mins(15);
}

/// Moves a draft that has served to Trash, and ends a sentence about it with how that went.
pub(super) async fn trash(connector: &Connector, draft: &Named) -> String {
    match connector.move_to(draft, Role::Trash).await {
        Ok(()) => "is now in Trash.".into(),
        Err(refusal) if refusal.is_outcome() => format!("may still be in Drafts, as {}.", draft.id),
        Err(refusal) => format!("({}) was not moved to Trash: {refusal}", draft.id),
    }
}

/// Runs `saving`, whose failure is no "not saved" if an earlier call has done the same.
async fn mindful_of_earlier(
    connector: &Connector,
    request: &Request,
    saving: impl Future<Output = Result<String, Refusal>>,
) -> Result<String, Refusal> {
    let earlier = connector.state.recall::<Filing>(request.key.as_str()).await.unwrap_or(None);
    let failure = match saving.await {
        Err(failure) if failure.question().is_none() && !failure.is_outcome() => failure,
        result => return result.map_err(|refusal| refusal.about("Not saved")),
    };
    let account = earlier.as_ref().and_then(|earlier| connector.account_by_key(&earlier.account));
    let Some((earlier, account)) = earlier.zip(account) else {
        return Err(failure.about("Not saved"));
    };
    Err(match earlier.find(&account).await {
        Ok(None) => failure.about("Not saved"),
        Ok(at) => Refusal::outcome(format!(
            "Already saved: an earlier call with the same arguments stored {}. This one changed \
             nothing: {failure}",
            describe_draft(connector, &account, at).await
        )),
        Err(_) => Refusal::outcome(format!(
            "Unknown: an earlier call with the same arguments may have stored it. This one changed \
             nothing: {failure}"
        )),
    })
}

/// The draft is there, even if it cannot be given an id.
async fn describe_draft(
    connector: &Connector,
    account: &Arc<Account>,
    at: Option<Locator>,
) -> String {
    if let Some(at) = at
        && let Ok(named) = connector.name(account, &at).await
    {
        return format!("draft {}", named.id);
    }
    "a draft (search_emails gives its id)".into()
}

/// A fetch can carry data out in its address, and saving a draft asks for no approval.
fn may_fetch(call: &Call, sources: &Sources) -> Result<(), Refusal> {
    let urls: Vec<_> = sources.urls().map(url::Url::as_str).collect();
    if urls.is_empty() || call.connector.policy.unattended {
        return Ok(());
    }
    let question = format!("Fetch this from the web, to attach to a draft?\n{}", urls.join("\n"));
    if call.confirmed.as_ref() == Some(&question) {
        return Ok(());
    }
    Err(Refusal::unconfirmed(
        question,
        "a draft takes a url only once the person has confirmed the address, and they have not. Use \
         send_email, which they approve, or create_upload_link.",
    ))
}
