//! A composition gets its files, and is sent.

use postroom_files::FileInfo;
use postroom_mail::Change;
use postroom_mail::compose::{Edition, Letter, MarkupError, Outgoing, Text};

use super::clearance::Reach;
use super::composition::{Basis, Composition, Fields};
use super::dispatch::{Parcel, Sent};
use super::missing_files::{Audience, FileRefusal};
use super::repeats::{Fingerprint, Request};
use super::size::check_server;
use super::sources::{Carried, Failure, Gathered, Sources};
use super::{Cleared, Overrides};
use crate::Refusal;
use crate::connector::Connector;
use crate::screening::visible_text;
use crate::tools::Call;

/// Sends a message with all of its files, or not at all.
pub(crate) async fn send(
    call: &Call,
    basis: Basis,
    fields: Fields,
    overrides: Overrides,
) -> Result<String, Refusal> {
    let (connector, request) = (&call.connector, Request::of(call, &basis, &fields));
    let sending = async {
        let composition = Composition::prepare(call, basis, fields).await?;
        let (parcel, cleared, gathered) = composition.pack(call).await?;
        let sent = parcel.dispatch(connector, cleared, overrides).await?;
        Ok(composition.follow_up(connector, sent, &gathered).await)
    };
    request.unless_repeated(connector, overrides, sending).await
}

impl Composition {
    /// Judges its recipients, gathers its files and encodes it.
    pub(super) async fn pack(&self, call: &Call) -> Result<(Parcel, Cleared, Gathered), Refusal> {
        let connector = &call.connector;
        let outbox = self.account.outbox()?;
        self.diverted.clone().map_or(Ok(()), Err)?;
        let sources = self.sources(connector).await?;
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
        let (sealed, limit, ()) =
            tokio::join!(self.seal(connector, &sources), outbox.size_limit(), finding_sent);
        let (letter, message, gathered) = sealed?;
        let (size, limit) = (message.size(Edition::Delivered), limit?.unwrap_or(u64::MAX));
        let fits = check_server(&gathered.loads, size, limit, connector.policy.max_bytes);
        self.noting(connector, fits.map_err(|oversize| sources.oversize(oversize))).await?;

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
            call: Some(self.request.key.clone()),
            places: sources.tally().places,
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

    /// Checks all that it names, and fetches nothing.
    pub(super) async fn sources(&self, connector: &Connector) -> Result<Sources, Refusal> {
        connector.refuse_credentials(&self.typed_text()).await?;
        let carried = self.parent.as_ref().map(|parent| Carried {
            message: parent.named.clone(),
            parts: self.carried.clone(),
            with_text: matches!(self.basis, Basis::Forward { .. }),
        });
        self.noting(connector, Sources::check(connector, &self.items, carried).await).await
    }

    /// Fetches its files, and encodes it with them.
    pub(super) async fn seal(
        &self,
        connector: &Connector,
        sources: &Sources,
    ) -> Result<(Letter, Outgoing, Gathered), Refusal> {
        let gathered = self.noting(connector, sources.gather(connector).await).await?;
        // A body that shows a picture which is not attached is refused over a file like any other.
        let letter = self.letter_with(&gathered).map_err(|error| {
            let mut failure = sources.failure(error.into());
            failure.files.count = failure.files.count.max(1);
            failure
        });
        let letter = self.noting(connector, letter).await?;
        let message = letter.seal()?;
        Ok((letter, message, gathered))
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
            let quote = gathered.quote.as_ref().or(self.quote.as_ref());
            let quote = quote.filter(|quote| !letter.text.ends_with(&quote.plain));
            let signed = |text| Text::literal(letter.text.own_words()).ends_with(text);
            if let Some(signature) = signature.filter(|signature| !signed(signature)) {
                letter.text.sign(signature);
            }
            quote.iter().for_each(|quote| letter.text.append(quote));
        }

        let still_shown = |id| letter.text.shows(id) && !new_ids.iter().any(|new| new == id);
        let kept = gathered.carried.iter().filter(|carried| {
            !self.replaces_files || carried.content_id.as_deref().is_some_and(still_shown)
        });
        letter.attachments = kept.chain(&gathered.attachments).cloned().collect();
        Ok(letter)
    }

    /// Remembers a refusal over a file, so that the message cannot then go quietly without it.
    pub(super) async fn noting<T>(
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

    pub(super) fn audience(&self) -> Audience {
        Audience::of(&self.letter.recipients(), self.parent_id())
    }

    pub(super) fn parent_id(&self) -> Option<&str> {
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

pub(super) fn file_infos(letter: &Letter) -> Vec<FileInfo> {
    letter.attachments.iter().map(|attachment| attachment.file.info().clone()).collect()
}
