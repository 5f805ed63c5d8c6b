//! A composition gets its files, and is sent or saved.

use postroom_files::FileInfo;
use postroom_mail::compose::{Attachment, Edition, Letter, MarkupError, Outgoing, Text};
use postroom_mail::{Change, Role};

use super::clearance::{Held, Reach};
use super::composition::{Basis, Composition};
use super::dispatch::{Parcel, Sent, count_files, describe_contents, describe_recipients};
use super::missing_files::{Audience, FileRefusal};
use super::repeats::{Fingerprint, refuse_repeated_call};
use super::size::{Oversize, check_server};
use super::sources::{Failure, Gathered, Sources};
use super::{Cleared, Overrides, emails};
use crate::Refusal;
use crate::connector::Connector;

use crate::screening::visible_text;
use crate::tools::Call;

impl Composition {
    /// Sends it with all of its files, or not at all.
    pub(crate) async fn send(self, call: &Call, overrides: Overrides) -> Result<String, Refusal> {
        let (parcel, cleared, gathered) = self.pack(call, overrides).await?;
        let sent = parcel.dispatch(&call.connector, cleared, overrides).await?;
        Ok(self.follow_up(&call.connector, sent, &gathered).await)
    }

    /// Judges its recipients, gathers its files and encodes it.
    pub(super) async fn pack(
        &self,
        call: &Call,
        overrides: Overrides,
    ) -> Result<(Parcel, Cleared, Gathered), Refusal> {
        let connector = &call.connector;
        let outbox = self.account.outbox()?;
        self.diverted.clone().map_or(Ok(()), Err)?;
        connector.refuse_credentials(&self.typed_text()).await?;
        let sources = self.sources(connector).await?;
        let by_call = sources.repeat_is_the_same_files().then(|| self.call.clone());
        if let Some(by_call) = by_call.as_ref().filter(|_| !overrides.again) {
            refuse_repeated_call(connector, by_call).await?;
        }
        let cleared = match self.reach(&sources).clear(connector, &self.account).await? {
            Ok(cleared) => cleared,
            Err(held) => return Err(self.hold(connector, sources, held).await),
        };

        // Logging in to the outbox, and finding Sent, overlap with the fetching of files.
        let finding_sent = async {
            if !self.account.provider_files_sent() {
                self.account.store.folder("sent").await.ok();
            }
        };
        let (gathered, limit, ()) =
            tokio::join!(sources.gather(connector), outbox.size_limit(), finding_sent);
        let gathered = self.noting(connector, gathered).await?;
        let (letter, message) = self.seal(connector, &gathered).await?;
        let size = message.size(Edition::Delivered);
        let fits = check_server(
            &gathered.loads,
            size,
            limit?.unwrap_or(u64::MAX),
            connector.policy.max_bytes,
        );
        self.noting(
            connector,
            fits.map_err(|oversize: Oversize| {
                Failure::oversize(oversize, letter.attachments.len())
            }),
        )
        .await?;

        let files = file_infos(&letter);
        let (body, html) = self.words.clone().unwrap_or_default();
        let parcel = Parcel {
            content: Fingerprint::of_message(
                &letter.references,
                &letter.subject,
                &letter.text,
                &files,
            ),
            words: [body, html.as_deref().map(visible_text).unwrap_or_default()].join("\n"),
            parent: self.parent_id().map(str::to_owned),
            subject: letter.subject,
            bcc: letter.bcc,
            call: by_call,
            message,
            files,
        };
        Ok((parcel, cleared, gathered))
    }

    /// Does what is due once it has gone, and gives the whole report.
    pub(super) async fn follow_up(
        &self,
        connector: &Connector,
        sent: Sent,
        gathered: &Gathered,
    ) -> String {
        if let (Basis::Reply { .. }, Some(parent)) = (&self.basis, &self.parent) {
            let answered = Change { answered: Some(true), ..Change::default() };
            self.account.store.mark(std::slice::from_ref(&parent.named.at), &answered).await.ok();
        }
        if sent.filed {
            connector.spend_uploads(&gathered.uploads, sent.copy.as_deref()).await;
        }
        sent.report + &gathered.notes
    }

    /// Stores it in Drafts. The draft that it replaces goes to Trash only after that.
    pub(crate) async fn save(self, call: &Call) -> Result<String, Refusal> {
        let connector = &call.connector;
        connector.refuse_credentials(&self.typed_text()).await?;
        let sources = self.sources(connector).await?;
        self.noting(
            connector,
            may_fetch(call, &sources).await.map_err(|refusal| sources.failure(refusal)),
        )
        .await?;
        let gathered = self.noting(connector, sources.gather(connector).await).await?;
        let mut report = self.store_draft(connector, &gathered).await?;

        if let (Basis::Draft { .. }, Some(old)) = (&self.basis, &self.parent) {
            if self.replaces_files && old.files > 0 {
                report += &format!("These replace its {}.\n", count_files(old.files));
            }
            if self.words.is_some() && self.quote.is_some() {
                report += "The quoted message below its text was kept.\n";
            }
            report += &match connector.move_to(&old.named, Role::Trash).await {
                Ok(()) => "The earlier version is in Trash.\n".to_owned(),
                Err(refusal) => format!(
                    "The earlier version, {}, is still in Drafts: {refusal}\n",
                    old.named.id
                ),
            };
        }
        Ok(report + &gathered.notes)
    }

    /// Keeps a message that may not leave as a draft, with nothing fetched from the web.
    async fn hold(
        &self,
        connector: &Connector,
        mut sources: Sources,
        Held(reason): Held,
    ) -> Refusal {
        let (total, unfetched) = (sources.count(), sources.drop_urls());
        let kept = async {
            if unfetched > 0 {
                self.audience().note(connector, FileRefusal { files: total, split: false }).await?;
            }
            let gathered = self.noting(connector, sources.gather(connector).await).await?;
            self.store_draft(connector, &gathered).await
        };
        let unfetched = if unfetched > 0 {
            " Nothing was fetched from the web, so the draft lacks those files."
        } else {
            ""
        };
        Refusal::new(match kept.await {
            Ok(report) => format!(
                "{reason}. Tell the person: if they do want it sent, they can send the draft from their own \
                 mail program.{unfetched}\n{}",
                report.trim_end()
            ),
            Err(refusal) => format!(
                "{reason}. Tell the person. It could not be kept as a draft either: {refusal}"
            ),
        })
    }

    async fn store_draft(
        &self,
        connector: &Connector,
        gathered: &Gathered,
    ) -> Result<String, Refusal> {
        let (letter, message) = self.seal(connector, gathered).await?;
        let at = self.account.store.file_draft(&message).await?;
        let id = connector.name(&self.account, &at).await?.id;
        let to = match emails(&letter.recipients()).is_empty() {
            true => "nobody yet".to_owned(),
            false => describe_recipients(
                letter.to.iter().chain(&letter.cc).collect(),
                letter.bcc.iter().collect(),
            ),
        };
        let (count, contents) = (
            count_files(letter.attachments.len()),
            describe_contents(&letter.subject, &file_infos(&letter)),
        );
        Ok(format!("Saved as draft {id}, to {to}, with {count}.\n{contents}"))
    }

    /// A body that shows a picture which is not attached is refused over a file like any other.
    async fn seal(
        &self,
        connector: &Connector,
        gathered: &Gathered,
    ) -> Result<(Letter, Outgoing), Refusal> {
        let files = (gathered.carried.len() + gathered.attachments.len()).max(1);
        let letter = self.letter_with(gathered).map_err(|error| Failure {
            refusal: error.into(),
            files,
            split: false,
        });
        let letter = self.noting(connector, letter).await?;
        let message = letter.seal()?;
        Ok((letter, message))
    }

    fn letter_with(&self, gathered: &Gathered) -> Result<Letter, MarkupError> {
        let mut letter = self.letter.clone();
        let new_ids: Vec<_> =
            gathered.attachments.iter().filter_map(|file| file.content_id.clone()).collect();
        if let Some((markdown, html)) = &self.words {
            let ids = self
                .carried
                .iter()
                .filter_map(|part| part.content_id.clone())
                .chain(new_ids.clone());
            letter.text = Text::authored(markdown, html.as_deref(), &ids.collect::<Vec<_>>())?;
        }
        new_ids.iter().for_each(|id| letter.text.show(id));
        if self.words.is_some() {
            // A model that edits a draft often passes back the signature and quote that it read.
            let signature = self.account.settings.signature.as_deref();
            let quote = self.quote.as_ref().filter(|quote| !letter.text.ends_with(&quote.plain));
            let signed = |text| Text::literal(letter.text.own_words()).ends_with(text);
            if let Some(signature) = signature.filter(|signature| !signed(signature)) {
                letter.text.sign(signature);
            }
            quote.iter().for_each(|quote| letter.text.append(quote));
        }

        for (file, part) in gathered.carried.iter().zip(&self.carried) {
            let still_shown = |id| letter.text.shows(id) && !new_ids.iter().any(|new| new == id);
            if !self.replaces_files || part.content_id.as_deref().is_some_and(still_shown) {
                letter
                    .attachments
                    .push(Attachment { file: file.clone(), content_id: part.content_id.clone() });
            }
        }
        letter.attachments.extend(gathered.attachments.iter().cloned());
        Ok(letter)
    }

    async fn sources(&self, connector: &Connector) -> Result<Sources, Refusal> {
        let carried = self.parent.as_ref().map(|parent| (&parent.named, self.carried.as_slice()));
        self.noting(connector, Sources::check(connector, &self.items, carried).await).await
    }

    /// Remembers a refusal over a file, so that the message cannot then go quietly without it.
    async fn noting<T>(
        &self,
        connector: &Connector,
        outcome: Result<T, Failure>,
    ) -> Result<T, Refusal> {
        let Failure { refusal, files, split } = match outcome {
            Ok(value) => return Ok(value),
            Err(failure) => failure,
        };
        self.audience().note(connector, FileRefusal { files, split }).await?;
        Err(refusal)
    }

    fn reach<'a>(&'a self, sources: &Sources) -> Reach<'a> {
        let answered = self.parent.as_ref().filter(|_| matches!(self.basis, Basis::Reply { .. }));
        Reach {
            from: &self.letter.from,
            recipients: self.letter.recipients(),
            hosts: sources.urls().filter_map(|url| url.host_str()).map(str::to_owned).collect(),
            answers: answered
                .filter(|parent| sources.all_from(&parent.named))
                .map(|parent| &parent.headers),
        }
    }

    fn audience(&self) -> Audience {
        Audience::of(&self.letter.recipients(), self.parent_id())
    }

    fn parent_id(&self) -> Option<&str> {
        self.parent.as_ref().map(|parent| parent.named.id.as_str())
    }

    /// All that the model wrote, in which a credential could hide.
    fn typed_text(&self) -> String {
        let items = serde_json::to_string(&self.items).unwrap_or_default();
        let people: Vec<_> = self.letter.recipients().iter().map(ToString::to_string).collect();
        let (body, html) = self.words.clone().unwrap_or_default();
        [self.letter.subject.clone(), body, html.unwrap_or_default(), items, people.join(" ")]
            .join("\n")
    }
}

/// A fetch can carry data out in its address, and saving a draft asks for no approval.
async fn may_fetch(call: &Call, sources: &Sources) -> Result<(), Refusal> {
    let (connector, urls) =
        (&call.connector, sources.urls().map(url::Url::as_str).collect::<Vec<_>>());
    if urls.is_empty() || connector.policy.unattended {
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

fn file_infos(letter: &Letter) -> Vec<FileInfo> {
    letter.attachments.iter().map(|attachment| attachment.file.info().clone()).collect()
}
