//! From a tool's arguments to a letter that lacks only its files.

use std::sync::Arc;

use postroom_mail::compose::{Letter, Text, base_subject, forward_subject, reply_subject};
use postroom_mail::mime::Headers;
use postroom_mail::{Address, Contact, Message, Role, Summary};

use super::carried::{Carried, Quoting};
use super::meeting::EventText;
use super::repeats::Request;
use super::{Item, emails, says_none};
use crate::Refusal;
use crate::call::Call;
use crate::connector::{Account, Connector, Named, require_no_upload};
use crate::screening::visible_text;

/// What a message starts from.
#[derive(serde::Serialize)]
pub(crate) enum Basis {
    New,
    Reply { id: String, all: bool },
    Forward { id: String },
    Draft { id: String },
}

/// What the caller wrote. Whatever is `None` comes from the basis.
#[derive(Default, serde::Serialize)]
pub(crate) struct Fields {
    pub(crate) to: Option<Vec<String>>,
    pub(crate) cc: Option<Vec<String>>,
    pub(crate) bcc: Option<Vec<String>>,
    pub(crate) from: Option<String>,
    pub(crate) subject: Option<String>,
    pub(crate) body: Option<String>,
    pub(crate) html: Option<String>,
    /// An empty list removes a draft's files.
    pub(crate) attachments: Option<Vec<Item>>,
    /// Which of the parent's own files go along.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) files: Option<Vec<String>>,
}

/// A message whose files are named and not yet fetched.
pub(super) struct Composition {
    pub(super) account: Arc<Account>,
    /// Its headers, and the text of a draft that is not being rewritten.
    pub(super) letter: Letter,
    pub(super) basis: Basis,
    pub(super) parent: Option<Parent>,
    /// New text, in Markdown and perhaps in HTML.
    pub(super) words: Option<(String, Option<String>)>,
    /// What follows the new text and the signature of a draft.
    pub(super) quote: Option<Text>,
    /// What postroom says of the event that it announces.
    pub(super) event: Option<EventText>,
    pub(super) items: Vec<Item>,
    /// What goes along from the parent.
    pub(super) carried: Option<Carried>,
    pub(super) request: Request,
    /// The reply would go where the person, approving the call, cannot see.
    pub(super) diverted: Option<Refusal>,
}

/// The message that is answered, forwarded or edited.
pub(super) struct Parent {
    pub(super) named: Named,
    pub(super) summary: Summary,
}

impl Composition {
    pub(super) async fn prepare(
        call: &Call,
        basis: Basis,
        fields: Fields,
    ) -> Result<Self, Refusal> {
        let parent = match &basis {
            Basis::New => None,
            Basis::Reply { id, .. } | Basis::Forward { id } | Basis::Draft { id } => {
                Some(call.connector.message(id).await.map_err(|refusal| refusal.about("id"))?)
            }
        };
        let from = fields
            .from
            .as_deref()
            .filter(|from| !from.trim().is_empty())
            .map(str::parse::<Address>)
            .transpose()?;
        let sender = from
            .as_ref()
            .and_then(|from| call.connector.accounts.iter().find(|own| own.owns(from.email())));
        // `from` chooses the account only where `account` has not chosen another.
        let sender = sender.filter(|_| {
            call.connector.accounts.first().is_some_and(|first| first.key == call.account.key)
        });
        let account = parent
            .as_ref()
            .map(|parent| &parent.account)
            .or(sender)
            .unwrap_or(&call.account)
            .clone();

        let mut composition = Self {
            letter: Letter::new(account.settings.address.clone()),
            request: Request::of(call, &basis, &fields),
            account,
            basis,
            parent: None,
            words: Some(Default::default()),
            quote: None,
            event: None,
            items: Vec::new(),
            carried: None,
            diverted: None,
        };
        if let Some(named) = parent {
            composition.start_from(named, &fields, longest_quote(&call.connector)).await?;
        }
        let (files, replaces_files) = (fields.files.clone(), fields.attachments.is_some());
        composition.apply(fields, from)?;
        composition.select_files(&call.connector, files.as_deref(), replaces_files).await?;
        Ok(composition)
    }

    async fn start_from(
        &mut self,
        named: Named,
        fields: &Fields,
        limit: u64,
    ) -> Result<(), Refusal> {
        let store = &named.account.store;
        let summary = store.recent_summary(&named.at).await?;
        require_no_upload(&summary)?;
        let headers = &summary.headers;
        self.letter.from = self.account.identity_in(headers);

        let quoting = match self.basis {
            Basis::Reply { all, .. } => {
                let own = |email: &str| self.account.owns(email);
                self.letter.address_reply(headers, all, own).or_else(|_| match fields.to {
                    Some(_) if !all => Ok(()),
                    _ => Err(Refusal::new("an address in that message is malformed. Give `to` and `cc`, without `all`.")),
                })?;
                self.letter.follow(headers);
                self.letter.subject = reply_subject(&headers.subject);
                if given(&fields.to).is_none() {
                    self.diverted = diversion(headers, &self.letter.to);
                }
                Quoting::Reply
            }
            Basis::Forward { .. } => {
                self.letter.refer_to(headers);
                self.letter.subject = forward_subject(&headers.subject);
                Quoting::Forward
            }
            Basis::Draft { .. } => {
                let draft = store.read_one(&named.at, limit).await?;
                require_draft(&named, &draft.summary).await?;
                self.reopen(require_whole(&draft)?, fields)?;
                Quoting::Nothing
            }
            Basis::New => Quoting::Nothing,
        };
        self.carried = Some(Carried::of(&named, &summary, quoting));
        self.parent = Some(Parent { named, summary });
        Ok(())
    }

    fn reopen(&mut self, draft: &Message, fields: &Fields) -> Result<(), Refusal> {
        let (headers, letter) = (&draft.summary.headers, &mut self.letter);
        let kept = |list: &[Contact], replaced: bool| {
            if replaced { Ok(Vec::new()) } else { addresses_in(list) }
        };
        letter.to = kept(&headers.to, given(&fields.to).is_some())?;
        letter.cc = kept(&headers.cc, given(&fields.cc).is_some())?;
        letter.bcc = kept(&headers.bcc, given(&fields.bcc).is_some())?;
        letter.reply_to = addresses_in(&headers.reply_to)?;
        letter.from = addresses_in(&headers.from)?.pop().unwrap_or_else(|| letter.from.clone());
        letter.subject.clone_from(&headers.subject);
        letter.in_reply_to.clone_from(&headers.in_reply_to);
        letter.references.clone_from(&headers.references);
        letter.options.clone_from(&headers.options);
        letter.text = Text::of(draft, visible_text);

        let follows_another = headers.ancestors().next().is_some()
            || base_subject(&headers.subject) != headers.subject.trim();
        self.quote = letter.text.quote(visible_text).filter(|_| follows_another);
        self.words = None;
        Ok(())
    }

    fn apply(&mut self, fields: Fields, from: Option<Address>) -> Result<(), Refusal> {
        let letter = &mut self.letter;
        if let Some(from) = from {
            let own = self.account.identity(from.email()).ok_or_else(|| {
                let own = emails(
                    [&self.account.settings.address]
                        .into_iter()
                        .chain(&self.account.settings.aliases),
                );
                Refusal::new(format!("from: this account sends as {own} only."))
            })?;
            letter.from = if from.name().is_empty() { own } else { from };
        }

        address(letter, &fields)?;

        if let Some(subject) = fields.subject.filter(|subject| !subject.trim().is_empty()) {
            if subject.trim().contains(['\r', '\n']) {
                return Err(Refusal::new(
                    "subject: it holds a line break. Give one line, and put the rest in body.",
                ));
            }
            letter.subject = subject.trim().to_owned();
        }
        let html = fields.html.filter(|html| !html.trim().is_empty());
        let body = fields.body.filter(|body| !body.trim().is_empty());
        if body.is_some() || html.is_some() {
            let body = body.or_else(|| html.as_deref().map(visible_text)).unwrap_or_default();
            if body.len().max(html.as_ref().map_or(0, String::len)) > LONGEST_BODY {
                return Err(Refusal::new("body: it is longer than 1 MB. Attach it as a file."));
            }
            self.words = Some((body, html));
        }
        self.items = fields.attachments.unwrap_or_default();
        Ok(())
    }
}

/// Adds the recipients that the caller typed to those that came from the basis.
fn address(letter: &mut Letter, fields: &Fields) -> Result<(), Refusal> {
    let typed = |name, list| match given(list) {
        Some(list) if !says_none(list) => typed_addresses(list).map_err(|it| it.about(name)),
        _ => Ok(Vec::new()),
    };
    let (to, cc) = (typed("to", &fields.to)?, typed("cc", &fields.cc)?);
    let bcc = typed("bcc", &fields.bcc)?;
    // Whoever is named in Bcc is meant to be moved there, and not to stay in view as well.
    for list in [&mut letter.to, &mut letter.cc] {
        list.retain(|address| bcc.iter().all(|blind| blind.key() != address.key()));
    }
    if given(&fields.to).is_some() {
        letter.to = to;
    }
    // A reply's cc adds to those whom `all` brought in.
    if given(&fields.cc).is_some_and(says_none) {
        letter.cc.clear();
    }
    letter.cc.extend(cc);
    letter.bcc.extend(bcc);

    let mut seen = std::collections::BTreeSet::new();
    for list in [&mut letter.to, &mut letter.cc, &mut letter.bcc] {
        list.retain(|address| seen.insert(address.key()));
    }
    Ok(())
}

/// Refuses what is no draft of the person's, so that received mail is never sent or replaced.
pub(super) async fn require_draft(named: &Named, message: &Summary) -> Result<(), Refusal> {
    require_no_upload(message)?;
    match named.account.store.role_of(&named.at.folder).await? {
        Some(Role::Drafts) => Ok(()),
        Some(Role::All) if message.flags.draft => Ok(()),
        _ => Err(Refusal::new(
            "that message is not in Drafts. Use reply_email or forward_email, or search folder \"drafts\".",
        )),
    }
}

/// Refuses to carry over a part of a message's text.
pub(super) fn require_whole(message: &Message) -> Result<&Message, Refusal> {
    if message.cut {
        return Err(Refusal::new(
            "its text is too long to carry over. Attach it whole, with its id as fileRef.",
        ));
    }
    Ok(message)
}

pub(super) fn longest_quote(connector: &Connector) -> u64 {
    connector.policy.max_bytes.max(4 << 20)
}

pub(crate) fn typed_addresses(typed: &[String]) -> Result<Vec<Address>, Refusal> {
    Ok(typed.iter().map(|text| Address::parse_list(text)).collect::<Result<Vec<_>, _>>()?.concat())
}

pub(super) fn addresses_in(header: &[Contact]) -> Result<Vec<Address>, Refusal> {
    let malformed =
        |_| Refusal::new("an address in that draft is malformed. Correct it with save_draft.");
    header.iter().map(Address::try_from).collect::<Result<_, _>>().map_err(malformed)
}

fn diversion(parent: &Headers, to: &[Address]) -> Option<Refusal> {
    let senders: Vec<_> =
        parent.from.iter().filter_map(|from| Address::try_from(from).ok()).collect();
    let named_by_reply_to =
        |to: &Address| parent.reply_to.iter().any(|one| Address::try_from(one).as_ref() == Ok(to));
    let elsewhere = |to: &Address| {
        named_by_reply_to(to) && senders.iter().all(|from| from.domain() != to.domain())
    };
    to.iter().any(elsewhere).then(|| {
        let addresses = format!("From: {}\nReply-To: {}", emails(senders.iter().take(5)), emails(to.iter().take(5)));
        Refusal::new(format!(
            "that message's Reply-To leads to another domain than its sender's. Call again with `to` set to whichever the person means.\n{}",
            postroom_read::fence(&addresses).trim_end()
        ))
    })
}

/// Models leave blank what they do not mean.
fn given(list: &Option<Vec<String>>) -> Option<&[String]> {
    list.as_deref().filter(|list| list.iter().any(|item| !item.trim().is_empty()))
}

const LONGEST_BODY: usize = 1 << 20;
