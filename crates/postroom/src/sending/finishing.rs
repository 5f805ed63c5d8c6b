//! A composition passes the rules, is approved, and is sent.

use postroom_mail::compose::{Edition, MarkupError, Text};

use super::clearance::{Permitted, Reach};
use super::composition::{Basis, Composition, Fields};
use super::dispatch::{Dispatch, Parcel};
use super::follow_up::FollowUp;
use super::likeness::Likeness;
use super::missing_files::{self, FileRefusal, Shortfall};
use super::outline::{Outline, start_of_text};
use super::repeats::{self, Request};
use super::report::file_infos;
use super::sealing::Sealed;
use super::size::check_server;
use super::sources::{Failure, Sources};
use super::{Overrides, carried};
use crate::Refusal;
use crate::approval::Approval;
use crate::call::Call;
use crate::connector::Connector;
use crate::screening::visible_text;

/// Sends a message with all of its files, or not at all.
pub(crate) async fn send(
    call: &Call,
    basis: Basis,
    fields: Fields,
    overrides: Overrides,
) -> Result<String, Refusal> {
    let request = Request::of(call, &basis, &fields);
    let sending = async {
        let composition = Composition::prepare(call, basis, fields).await?;
        let mut checked = vec![composition.check(call, overrides).await?];
        let approval = approve(call, &mut checked).await?;
        checked.remove(0).reserve(call, &approval).await?.send(call).await
    };
    request.unless_repeated(&call.connector, overrides, sending).await
}

/// Gets one approval for all of `messages`. Without it, each is kept as a draft.
pub(super) async fn approve(
    call: &Call,
    messages: &mut Vec<Checked<'_>>,
) -> Result<Approval, Refusal> {
    let question = async {
        let mut outlines = Vec::new();
        for message in messages.iter() {
            outlines.push(message.outline(&call.connector).await?);
        }
        Ok(Outline::question(&outlines))
    };
    let denial = match call.context.approver.decide(question).await? {
        Ok(approval) => return Ok(approval),
        Err(denial) => denial,
    };
    let mut refusals = Vec::new();
    for Checked { composition, sources, .. } in messages.drain(..) {
        refusals.push(composition.hold(call, sources, denial.into()).await.to_string());
    }
    Err(Refusal::new(refusals.join("\n")))
}

/// A composition that has passed every rule that needs nothing fetched.
pub(super) struct Checked<'a> {
    composition: &'a Composition,
    sources: Sources,
    permitted: Permitted,
    /// `None` if it is of a kind that takes no files.
    likeness: Option<Likeness>,
    shortfall: Option<Shortfall>,
    overrides: Overrides,
}

impl Checked<'_> {
    /// Gathers its files, encodes it, and keeps other calls from sending the same.
    pub(super) async fn reserve(
        self,
        call: &Call,
        approval: &Approval,
    ) -> Result<Dispatch, Refusal> {
        let Self { composition, sources, permitted, likeness, shortfall, overrides } = self;
        let (connector, account) = (&call.connector, &composition.account);
        // Logging in to the outbox, and finding Sent, overlap with the fetching of files.
        let finding_sent = async {
            if !account.provider_files_sent() {
                // Filing the copy looks again, and reports a failure.
                account.store.folder("sent").await.ok();
            }
        };
        let sealing = composition.seal(call, &sources, Some(approval));
        let (sealed, limit, ()) =
            tokio::join!(sealing, account.outbox()?.size_limit(), finding_sent);
        let Sealed { letter, message, parts, gathered } = sealed?;
        let (size, limit) = (message.size(Edition::Delivered), limit?.unwrap_or(u64::MAX));
        let fits = check_server(&gathered.loads, size, limit, connector.policy.max_bytes);
        composition.noting(connector, fits.map_err(|oversize| sources.oversize(oversize))).await?;

        let (request, files) = (&composition.request, file_infos(&letter));
        let content = repeats::content(&letter.references, &letter.subject, &letter.text, &parts);
        let parcel = Parcel {
            content: request.qualify(content),
            call: Some(request.send_key()),
            likeness,
            notes: shortfall.map(|it| it.note()).unwrap_or_default()
                + &composition.left_out()
                + &gathered.notes,
            follow_up: FollowUp {
                answered: composition.answered().map(|parent| parent.named.clone()),
                uploads: gathered.uploads,
                draft: None,
                request: Some(request.key.clone()),
            },
            subject: letter.subject,
            bcc: letter.bcc,
            message,
            files,
        };
        Dispatch::reserve(call, parcel, permitted.approved(approval), overrides).await
    }

    async fn outline(&self, connector: &Connector) -> Result<Outline<'_>, Refusal> {
        let composition = self.composition;
        let (plain, html) = composition.words.clone().unwrap_or_default();
        // Nobody is asked about a body that would then be refused. Its pictures are not known yet.
        let mut text = match Text::authored(&plain, html.as_deref(), &[]) {
            Ok(authored) if html.is_some() => authored,
            Ok(_) | Err(MarkupError::MissingPicture(_)) => {
                Text { plain, html: html.unwrap_or_default() }
            }
            Err(error) => {
                let failure = self.sources.faulty_markup(error);
                return composition.noting(connector, Err(failure)).await;
            }
        };
        let mut exceptions = Vec::new();
        if let Some(event) = &composition.event {
            text.plain = run_on(&format!("{}\n{}", event.details, text.plain));
            let told = |one: &String| format!("One date differs. {}", start_of_text(&run_on(one)));
            exceptions.extend(event.exceptions.iter().map(told));
        }
        let remarks = [
            composition.carried.as_ref().and_then(carried::Carried::remark),
            self.shortfall.as_ref().map(Shortfall::remark),
            self.overrides.again.then(|| repeats::REMARK.to_owned()),
        ];
        Ok(Outline {
            letter: &composition.letter,
            files: self.sources.listed(),
            text,
            remarks: remarks.into_iter().flatten().chain(exceptions).collect(),
            identity: composition.request.key.clone(),
        })
    }
}

impl Composition {
    /// Judges its recipients and sources. If it may not leave, it is kept as a draft.
    pub(super) async fn check(
        &self,
        call: &Call,
        overrides: Overrides,
    ) -> Result<Checked<'_>, Refusal> {
        let connector = &call.connector;
        self.account.outbox()?;
        self.diverted.clone().map_or(Ok(()), Err)?;
        let sources = self.sources(connector).await?;
        let permitted = match self.reach(&sources).judge(connector, &self.account).await? {
            Ok(permitted) => permitted,
            Err(held) => return Err(self.hold(call, sources, held).await),
        };
        let likeness = self.takes_files().then(|| self.likeness());
        let mut shortfall = None;
        if let Some(likeness) = &likeness {
            let (files, words) = (sources.tally(), self.own_words());
            let checked =
                missing_files::check(connector, likeness, &files, &words, overrides).await;
            // A fault in its files or its body is named first, so that no override is spent on it.
            if checked.is_err() && sources.urls().next().is_none() {
                self.seal(call, &sources, None).await?;
            }
            shortfall = checked?;
        }
        Ok(Checked { composition: self, sources, permitted, likeness, shortfall, overrides })
    }

    /// Checks all that it names, and fetches nothing.
    pub(super) async fn sources(&self, connector: &Connector) -> Result<Sources, Refusal> {
        connector.refuse_credentials(&self.typed_text()).await?;
        let checked = Sources::check(connector, &self.items, self.carried.clone()).await;
        self.noting(connector, checked).await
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
        FileRefusal { message: self.likeness(), files, split }.note(connector).await?;
        Err(refusal)
    }

    pub(super) fn likeness(&self) -> Likeness {
        let subject = self.event.as_ref().map_or(&self.letter.subject, |event| &event.title);
        let likeness = Likeness::new(&self.letter.recipients(), subject, &self.body());
        match (&self.basis, self.parent_id()) {
            (Basis::Draft { .. }, Some(id)) => likeness.of_draft(id),
            (_, Some(id)) => likeness.in_thread_of(id),
            (_, None) => likeness,
        }
    }

    pub(super) fn parent_id(&self) -> Option<&str> {
        self.parent.as_ref().map(|parent| parent.named.id.as_str())
    }

    fn takes_files(&self) -> bool {
        self.event.as_ref().is_none_or(|event| event.takes_files)
    }

    fn answered(&self) -> Option<&super::composition::Parent> {
        if let Basis::Reply { .. } = self.basis { self.parent.as_ref() } else { None }
    }

    fn reach<'a>(&'a self, sources: &Sources) -> Reach<'a> {
        let answered = self.answered().filter(|parent| sources.all_from(&parent.named));
        Reach {
            from: &self.letter.from,
            recipients: self.letter.recipients(),
            hosts: sources.urls().filter_map(|url| url.host_str()).map(str::to_owned).collect(),
            answers: answered.map(|parent| &parent.summary.headers),
        }
    }

    /// Its author's text, in every form that was given.
    fn body(&self) -> String {
        match &self.words {
            Some((plain, Some(html))) => format!("{plain}\n{}", visible_text(html)),
            Some((plain, None)) => plain.clone(),
            None => self.letter.text.own_words().to_owned(),
        }
    }

    fn own_words(&self) -> String {
        missing_files::own_words(&self.letter.subject, &self.body())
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

/// Labelled lines as one line, on which they can still be told apart.
fn run_on(lines: &str) -> String {
    lines.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("; ")
}
