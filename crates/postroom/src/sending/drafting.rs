//! A composition gets its files, and is stored in Drafts: once, however often that is asked.

use std::sync::Arc;
use std::time::Duration;

use postroom_mail::compose::{Letter, Outgoing};
use postroom_mail::mime::Part;
use postroom_mail::{Address, Locator, Role};
use postroom_read::{fence, one_line};
use postroom_state::Memo;
use serde::{Deserialize, Serialize};

use super::clearance::Held;
use super::composition::{Basis, Composition, Fields, Parent};
use super::emails;
use super::missing_files::{self, FileRefusal};
use super::repeats::Request;
use super::report::{count_files, describe_contents, describe_recipients, file_infos};
use super::sealing::Sealed;
use super::sources::Sources;
use crate::Refusal;
use crate::approval::{Approval, Detail, Question};
use crate::call::Call;
use crate::connector::{Account, Connector, Named};
use crate::fingerprint::Fingerprint;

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
        call: &Call,
        mut sources: Sources,
        Held(reason): Held,
    ) -> Refusal {
        let connector = &call.connector;
        let (files, unfetched) = (sources.tally(), sources.drop_urls());
        let keeping = async {
            if unfetched > 0 {
                FileRefusal { message: self.likeness(), files, split: false }
                    .note(connector)
                    .await?;
            }
            let sealed = self.seal(call, &sources, None).await?;
            self.store(call, &sealed, Purpose::Held).await
        };
        let unfetched = match unfetched {
            0 => "",
            _ => " Nothing was fetched from the web, so the draft lacks those files.",
        };
        let calendar = match self.event {
            Some(_) => " The calendar was not changed, and sending the draft would not change it.",
            None => "",
        };
        Refusal::new(match mindful_of_earlier(connector, &self.request, keeping).await {
            Ok(report) => format!(
                "{reason}. Tell the person: if they do want it sent, they can send the draft from their own \
                 mail program.{calendar}{unfetched}\n{}",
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
        let approval = approve_fetches(call, &sources).await?;
        let approval = self.noting(connector, approval.map_err(|no| sources.failure(no))).await?;
        let sealed = self.seal(call, &sources, approval.as_ref()).await?;
        let mut report = self.store(call, &sealed, Purpose::Saved).await?;
        // The draft is there, so a rule that cannot be ended only lasts its time.
        missing_files::settle(connector, &self.likeness(), Some(&sources.tally())).await.ok();

        if let (Basis::Draft { .. }, Some(old)) = (&self.basis, &self.parent) {
            call.commit()
                .map_err(|_| Refusal::outcome(format!("{report}The earlier version stays.")))?;
            report += &removals(old, &sealed.letter);
            if let (Some(_), Some(quote)) = (&self.words, &self.quote) {
                report += "The quoted message below its text was kept.\n";
                report.extend(has_answers_between(&quote.plain).then_some(
                    "So were the earlier answers between its lines. Tell the person. A new draft, with \
                     inReplyTo, would have none of them.\n",
                ));
            }
            report += &format!("The earlier version {}", trash(connector, &old.named).await);
            connector.add_to_record("save_draft", "A draft was replaced by a new version.").await;
        }
        Ok(report)
    }

    async fn store(
        &self,
        call: &Call,
        sealed: &Sealed,
        purpose: Purpose,
    ) -> Result<String, Refusal> {
        let (connector, Sealed { letter, message, gathered, .. }) = (&call.connector, sealed);
        call.context.progress.set("Saving the draft");
        let at = self.file_once(connector, letter, message, purpose).await?;
        let draft = describe_draft(connector, &self.account, at).await;
        let to = if letter.recipients().is_empty() {
            "nobody yet".to_owned()
        } else {
            let open = letter.to.iter().chain(&letter.cc);
            describe_recipients(open.collect(), letter.bcc.iter().collect())
        };
        let count = count_files(letter.attachments.len());
        let contents = describe_contents(&letter.subject, &file_infos(letter));
        let notes = self.left_out() + &gathered.notes;
        Ok(format!("Saved as {draft}, to {to}, with {count}.\n{contents}{notes}"))
    }

    /// The record comes before the draft, so that a process which dies in between leaves no twin.
    async fn file_once(
        &self,
        connector: &Connector,
        letter: &Letter,
        message: &Outgoing,
        purpose: Purpose,
    ) -> Result<Option<Locator>, Refusal> {
        let content = self.fingerprint(letter);
        let _lease = connector.lease(content.as_str()).await?;
        let subjects = [content.as_str(), self.request.key.as_str()];
        if let Some(mut earlier) = connector.state.recall::<Filing>(content.as_str()).await?
            && let Some(at) = earlier.find(&self.account).await?
        {
            earlier.is_held &= purpose == Purpose::Held;
            // It is recorded under its content already, which is enough to find it again.
            connector.state.remember(&subjects, &earlier).await.ok();
            return Ok(Some(at));
        }
        let (account, message_id) = (self.account.key.clone(), message.message_id().to_owned());
        let filing = Filing { account, message_id, is_held: purpose == Purpose::Held };
        connector.state.remember(&subjects, &filing).await?;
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

/// Why a draft is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Saved,
    Held,
}

/// A draft that postroom set out to store, filed under its content and under the call.
#[derive(Serialize, Deserialize)]
struct Filing {
    account: String,
    message_id: String,
    /// Nobody asked for it: it stands in for a message that did not leave.
    #[serde(default)]
    is_held: bool,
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

/// The draft that was kept when the call `request` was made before, and its message did not leave.
pub(super) async fn held_draft(
    connector: &Connector,
    account: &Arc<Account>,
    request: &Fingerprint,
) -> Result<Option<Named>, Refusal> {
    let filing = connector.state.recall::<Filing>(request.as_str()).await?;
    let Some(filing) = filing.filter(|filing| filing.is_held) else { return Ok(None) };
    let Some(at) = filing.find(account).await? else { return Ok(None) };
    connector.name(account, &at).await.map(Some)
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

/// Whether someone has written between or below the marked lines of `quote`, above any signature.
fn has_answers_between(quote: &str) -> bool {
    let lines = quote.lines().skip_while(|line| !line.starts_with('>'));
    let mut lines = lines.take_while(|line| line.trim_end() != "--");
    lines.any(|line| !line.starts_with('>') && !line.trim().is_empty())
}

/// The recipients and files of the draft `old` that `new` no longer has.
fn removals(old: &Parent, new: &Letter) -> String {
    let (kept, mut lines) = (new.recipients(), String::new());
    let people = old.summary.headers.recipients().flat_map(Address::try_from);
    let people: Vec<_> = people.filter(|one| kept.iter().all(|it| it.key() != one.key())).collect();
    if !people.is_empty() {
        lines += &format!("It no longer goes to {}.\n", emails(&people));
    }

    let mut files: Vec<_> = old.summary.layout.files.iter().map(Part::file_name).collect();
    for attachment in &new.attachments {
        if let Some(index) = files.iter().position(|name| name == attachment.file.name()) {
            files.remove(index);
        }
    }
    if !files.is_empty() {
        let names: Vec<_> = files.iter().map(|name| one_line(name, 60)).collect();
        lines += &format!(
            "It no longer has {}:\n{}",
            count_files(files.len()),
            fence(&names.join("\n"))
        );
    }
    lines
}

/// A fetch can carry data out in its address, so it needs approval even for a draft.
async fn approve_fetches(
    call: &Call,
    sources: &Sources,
) -> Result<Result<Option<Approval>, Refusal>, Refusal> {
    let urls: Vec<_> = sources.urls().map(url::Url::as_str).collect();
    if urls.is_empty() {
        return Ok(Ok(None));
    }
    let details = urls.iter().map(|url| Detail::new("Address", [url])).collect();
    let headline = "Fetch this from the web, to attach to a draft?";
    let question = async { Ok(Question::new(headline, details, "Fetch it", &())) };
    Ok(call.context.approver.decide(question).await?.map(Some).map_err(|_| {
        Refusal::new(
            "a draft takes a url only once the person has confirmed the address, and they have not. \
             Leave it out, or use create_upload_link.",
        )
    }))
}
