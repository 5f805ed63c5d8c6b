//! The one pipeline behind `attachments`: every source is checked, then all are fetched at once.
//! Nothing is spent on the way, so after a failure every other source still works.

use async_trait::async_trait;
use postroom_files::{
    AttachmentError, Grant, Handle, HostCheck, References, Resolved, Source, SourceError,
    VerifiedFile,
};
use postroom_mail::Download;
use postroom_mail::compose::{Attachment, Text, content_id};
use postroom_mail::mime::Part;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::composition::{longest_quote, require_whole};
use super::missing_files::Tally;
use super::size::{Load, Oversize, check_cap};
use super::{Item, Outside};
use crate::Refusal;
use crate::connector::{Connector, Named, Referenced};
use crate::screening::visible_text;

/// Takes out of the schema of `attachments` the sources that cannot work in this set-up.
pub(crate) fn fit_attachments_schema(schema: &mut Value, connector: &Connector) {
    let Some(Value::Object(fields)) = schema.pointer_mut("/items/properties") else { return };
    let resolver = &connector.resolver;
    fields.retain(|name, _| match name.as_str() {
        "url" => resolver.fetcher.is_some(),
        "path" => !resolver.folders.is_empty(),
        _ => true,
    });
}

/// Sources that have been checked, and not yet fetched.
pub(super) struct Sources {
    carried: Option<Carried>,
    items: Vec<Checked>,
}

/// What goes along from the message that is forwarded or edited.
pub(super) struct Carried {
    pub(super) message: Named,
    pub(super) parts: Vec<Part>,
    pub(super) with_text: bool,
}

struct Checked {
    label: String,
    item: Item,
    origin: Origin,
}

enum Origin {
    Mailbox(Handle, Box<Referenced>),
    Upload(Box<Grant>),
    Web(Url),
    /// A path, or what the model typed.
    Local,
}

/// Every file of a message.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) carried: Vec<Attachment>,
    /// The text that was carried.
    pub(super) quote: Option<Text>,
    pub(super) attachments: Vec<Attachment>,
    pub(super) loads: Vec<Load>,
    pub(super) uploads: Vec<Handle>,
    /// A line for each file that nothing could verify.
    pub(super) notes: String,
}

/// A refusal over a file.
pub(super) struct Failure {
    pub(super) refusal: Refusal,
    /// What the message was to carry.
    pub(super) files: Tally,
    pub(super) split: bool,
}

impl Sources {
    pub(super) async fn check(
        connector: &Connector,
        items: &[Item],
        carried: Option<Carried>,
    ) -> Result<Self, Failure> {
        let mut sources = Self { carried, items: Vec::new() };
        if let Err(refusal) = sources.add(connector, items).await {
            let mut failure = sources.failure(refusal);
            failure.files.count += items.len() - sources.items.len();
            return Err(failure);
        }

        // What the mailbox says of sizes can spare a download that is bound to be refused.
        let carried = sources.carried_files().enumerate();
        let carried = carried.map(|(n, file)| Load { label: carried_label(n), bytes: file.size() });
        let listed = sources.items.iter();
        let listed = listed.map(|one| Load { label: one.label.clone(), bytes: one.origin.size() });
        let loads: Vec<_> = carried.chain(listed).collect();
        let fits = check_cap(&loads, connector.policy.max_bytes, false);
        fits.map_err(|oversize| sources.oversize(oversize))?;
        Ok(sources)
    }

    pub(super) async fn gather(&self, connector: &Connector) -> Result<Gathered, Failure> {
        let fetched = tokio::try_join!(self.fetch_carried(connector), self.resolve(connector));
        let (mut gathered, resolved) = fetched.map_err(|refusal| self.failure(refusal))?;
        for (Checked { label, origin, .. }, files) in self.items.iter().zip(resolved) {
            let bytes = files.iter().map(|one| one.file.size()).sum();
            gathered.loads.push(Load { label: label.clone(), bytes });
            if let Origin::Upload(grant) = origin {
                gathered.uploads.push(grant.id.clone());
            }
            for Resolved { file, inline, proof } in files {
                gathered.notes.extend(proof.caveat().map(|caveat| format!("{label} {caveat}.\n")));
                let content_id = inline.then(|| content_id(file.name()));
                gathered.attachments.push(Attachment { file, content_id });
            }
        }
        let fits = check_cap(&gathered.loads, connector.policy.max_bytes, true);
        fits.map(|()| gathered).map_err(|oversize| self.oversize(oversize))
    }

    pub(super) fn failure(&self, refusal: Refusal) -> Failure {
        Failure { refusal, files: self.tally(), split: false }
    }

    pub(super) fn oversize(&self, Oversize { text, split }: Oversize) -> Failure {
        Failure { split, ..self.failure(Refusal::new(text)) }
    }

    /// The files that they come to.
    pub(super) fn tally(&self) -> Tally {
        let carried: Vec<_> = self.carried_files().collect();
        let files = |one: &Checked| {
            if let Origin::Upload(grant) = &one.origin { grant.files.len().max(1) } else { 1 }
        };
        let referenced = self.referenced().map(|(_, file)| file);
        Tally {
            count: carried.len() + self.items.iter().map(files).sum::<usize>(),
            places: carried.iter().chain(referenced).map(Referenced::place).collect(),
        }
    }

    pub(super) fn urls(&self) -> impl Iterator<Item = &Url> {
        self.items
            .iter()
            .filter_map(|one| if let Origin::Web(url) = &one.origin { Some(url) } else { None })
    }

    /// Leaves out what would be fetched from the web, and says how much that was.
    pub(super) fn drop_urls(&mut self) -> usize {
        self.items.extract_if(.., |one| matches!(one.origin, Origin::Web(_))).count()
    }

    /// Whether no file comes from anywhere but `message`.
    pub(super) fn all_from(&self, message: &Named) -> bool {
        let is_its = |file: &Referenced| file.message().is_some_and(|its| its.id == message.id);
        self.referenced().filter(|(_, file)| is_its(file)).count() == self.items.len()
    }

    async fn add(&mut self, connector: &Connector, items: &[Item]) -> Result<(), Refusal> {
        if items.len() > MOST_ITEMS {
            return Err(Refusal::new(format!(
                "one message takes {MOST_ITEMS} attachments at most."
            )));
        }
        for (index, item) in items.iter().enumerate() {
            let label = format!("attachments[{index}]");
            let origin = Origin::of(connector, item).await.map_err(|no| no.about(&label))?;
            self.items.push(Checked { label, item: item.clone(), origin });
        }
        Ok(())
    }

    async fn fetch_carried(&self, connector: &Connector) -> Result<Gathered, Refusal> {
        let mut gathered = Gathered::default();
        let Some(Carried { message, parts, with_text }) = &self.carried else {
            return Ok(gathered);
        };
        let (store, at, room) = (&message.account.store, &message.at, room(connector));
        let wanted: Vec<_> =
            parts.iter().map(|part| Download { at: at.clone(), part: part.clone() }).collect();
        let files = if *with_text {
            let (text, files) =
                store.read_with_files(at, longest_quote(connector), &wanted, room).await?;
            gathered.quote = Some(Text::forward_quote(require_whole(&text)?, visible_text));
            files
        } else {
            store.download(&wanted, room).await?
        };
        for (index, (file, part)) in files.into_iter().zip(parts).enumerate() {
            let label = carried_label(index);
            let file = file.map_err(|error| Refusal::from(error).about(&label))?;
            gathered.loads.push(Load { label, bytes: file.size() });
            gathered.carried.push(Attachment { file, content_id: part.content_id.clone() });
        }
        Ok(gathered)
    }

    async fn resolve(&self, connector: &Connector) -> Result<Vec<Vec<Resolved>>, Refusal> {
        let items: Vec<_> = self.items.iter().map(|one| one.item.clone()).collect();
        let handles = Handles { connector, sources: self, downloaded: OnceCell::new() };
        let resolved = connector.resolver.resolve(&items, &handles).await;
        resolved.map_err(|AttachmentError { index, cause }| {
            explain(connector, cause).about(self.items.get(index).map_or("", |one| &one.label))
        })
    }

    fn carried_files(&self) -> impl Iterator<Item = Referenced> {
        self.carried.iter().flat_map(|Carried { message, parts, .. }| {
            parts.iter().map(|part| Referenced::new(message.clone(), part.clone()))
        })
    }

    fn referenced(&self) -> impl Iterator<Item = (&Handle, &Referenced)> {
        self.items.iter().filter_map(|one| match &one.origin {
            Origin::Mailbox(handle, file) => Some((handle, &**file)),
            _ => None,
        })
    }
}

impl Origin {
    async fn of(connector: &Connector, item: &Item) -> Result<Self, Refusal> {
        Ok(match item.source().map_err(|error| explain(connector, error))? {
            Source::Reference(handle) => {
                let file = connector.referenced(&handle).await?;
                Self::Mailbox(handle, Box::new(file))
            }
            Source::Upload(id) => Self::Upload(Box::new(connector.upload(&id).await?)),
            Source::Url(_) if connector.resolver.fetcher.is_none() => {
                return Err(explain(connector, SourceError::NoFetching));
            }
            Source::Url(url) => Self::Web(url),
            Source::Path(_) | Source::Text(_) | Source::Content(_) => Self::Local,
        })
    }

    /// Its size where that is known beforehand, and else 0.
    fn size(&self) -> u64 {
        match self {
            Self::Mailbox(_, file) => file.size(),
            Self::Upload(grant) => grant.files.iter().map(|file| file.info.size).sum(),
            Self::Web(_) | Self::Local => 0,
        }
    }
}

/// Gives the resolver the files behind the handles of one message.
struct Handles<'a> {
    connector: &'a Connector,
    sources: &'a Sources,
    /// The first reference that is asked for fetches them all, in one round trip for each mailbox.
    downloaded: OnceCell<Vec<Result<VerifiedFile, Refusal>>>,
}

#[async_trait]
impl References for Handles<'_> {
    async fn file(&self, id: &Handle) -> Result<VerifiedFile, String> {
        let download = || async {
            let files: Vec<_> = self.sources.referenced().map(|(_, file)| file.clone()).collect();
            Referenced::files(&files, room(self.connector)).await
        };
        let downloaded = self.downloaded.get_or_init(download).await;
        let mut files = self.sources.referenced().zip(downloaded);
        let (_, file) =
            files.find(|((handle, _), _)| *handle == id).ok_or("it was not checked.")?;
        file.clone().map_err(|refusal| refusal.to_string())
    }

    async fn upload(&self, id: &Handle) -> Result<Vec<VerifiedFile>, String> {
        self.connector.uploaded_files(id).await.map_err(|refusal| refusal.to_string())
    }
}

#[async_trait]
impl HostCheck for Handles<'_> {
    async fn permit(&self, host: &str) -> Result<(), String> {
        Outside(self.connector).permit(host).await
    }
}

fn explain(connector: &Connector, error: SourceError) -> Refusal {
    match error {
        SourceError::Reference(worded) => Refusal::new(worded),
        error => Refusal::new(format!("{error}. {}", connector.file_routes())),
    }
}

fn carried_label(index: usize) -> String {
    format!("file {} of that message", index + 1)
}

/// How much of a file is downloaded: past the cap, so that a refusal can name the exact figure.
fn room(connector: &Connector) -> u64 {
    connector.policy.max_bytes.saturating_mul(2)
}

/// Each is an open file, and macOS allows a process 256.
const MOST_ITEMS: usize = 200;
