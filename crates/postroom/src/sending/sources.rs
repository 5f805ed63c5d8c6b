//! The one pipeline behind `attachments`: every source is checked, then all are fetched at once.
//! Nothing is spent on the way, so after a failure every other source still works.

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use postroom_files::{Grant, Handle, References, Resolved, Source, SourceError, VerifiedFile};
use postroom_mail::compose::{Attachment, content_id};
use postroom_mail::mime::Part;
use serde_json::Value;
use url::Url;

use super::size::{Load, Oversize, check_cap};
use super::{Item, Outside};
use crate::Refusal;
use crate::connector::{Connector, Named, Referenced};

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
    /// The parent's own files.
    carried: Vec<Referenced>,
    items: Vec<Checked>,
}

struct Checked {
    label: String,
    item: Item,
    origin: Origin,
}

enum Origin {
    Mailbox(Box<Referenced>),
    Upload(Box<Grant>),
    Web(Url),
    Disk,
    Typed,
}

/// Every file of a message.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) carried: Vec<VerifiedFile>,
    pub(super) attachments: Vec<Attachment>,
    pub(super) loads: Vec<Load>,
    pub(super) uploads: Vec<Handle>,
    /// A line for each file that nothing could verify.
    pub(super) notes: String,
}

/// A refusal over a file.
pub(super) struct Failure {
    pub(super) refusal: Refusal,
    /// How many files the message was to carry.
    pub(super) files: usize,
    pub(super) split: bool,
}

impl Sources {
    pub(super) async fn check(
        connector: &Connector,
        items: &[Item],
        carried: Option<(&Named, &[Part])>,
    ) -> Result<Self, Failure> {
        let carried = carried.into_iter().flat_map(|(message, parts)| {
            parts.iter().map(|part| Referenced::new(message.clone(), part.clone()))
        });
        let mut sources = Self { carried: carried.collect(), items: Vec::new() };
        let failure = |refusal, checked: &Self| Failure {
            refusal,
            files: checked.count() + items.len() - checked.items.len(),
            split: false,
        };
        if items.len() > MOST_ITEMS {
            return Err(failure(
                Refusal::new(format!("one message takes {MOST_ITEMS} attachments at most.")),
                &sources,
            ));
        }
        for (index, item) in items.iter().enumerate() {
            let label = format!("attachments[{index}]");
            match Origin::of(connector, item).await {
                Ok(origin) => sources.items.push(Checked { label, item: item.clone(), origin }),
                Err(refusal) => return Err(failure(refusal.about(label), &sources)),
            }
        }

        // What the mailbox says of sizes can spare a download that is bound to be refused.
        let carried = sources
            .carried
            .iter()
            .enumerate()
            .map(|(index, file)| carried_load(index, file.size()));
        let listed = sources
            .items
            .iter()
            .map(|one| Load { label: one.label.clone(), bytes: one.origin.size() });
        let fits = check_cap(
            &carried.chain(listed).collect::<Vec<_>>(),
            connector.policy.max_bytes,
            false,
        );
        fits.map_err(|oversize| Failure::oversize(oversize, sources.count()))?;
        Ok(sources)
    }

    pub(super) async fn gather(&self, connector: &Connector) -> Result<Gathered, Failure> {
        let (from_mailboxes, mut from_elsewhere) =
            tokio::try_join!(self.download(connector), self.resolve(connector))
                .map(|(downloaded, resolved)| (downloaded, resolved.into_iter()))
                .map_err(|refusal| self.failure(refusal))?;
        let (mut from_mailboxes, mut gathered) = (from_mailboxes.into_iter(), Gathered::default());
        gathered.carried.extend(from_mailboxes.by_ref().take(self.carried.len()));
        gathered.loads.extend(
            gathered
                .carried
                .iter()
                .enumerate()
                .map(|(index, file)| carried_load(index, file.size())),
        );

        for Checked { label, item, origin } in &self.items {
            let files = match origin {
                Origin::Mailbox(_) => item.finish(from_mailboxes.next().into_iter().collect()),
                _ => Ok(from_elsewhere.next().unwrap_or_default()),
            };
            let files =
                files.map_err(|error| self.failure(explain(connector, error).about(label)))?;
            gathered.loads.push(Load {
                label: label.clone(),
                bytes: files.iter().map(|one| one.file.size()).sum(),
            });
            if let Origin::Upload(grant) = origin {
                gathered.uploads.push(grant.id.clone());
            }
            for Resolved { file, inline, proof } in files {
                gathered.notes.extend(proof.caveat().map(|caveat| format!("{label} {caveat}.\n")));
                gathered
                    .attachments
                    .push(Attachment { content_id: inline.then(|| content_id(file.name())), file });
            }
        }
        let fits = check_cap(&gathered.loads, connector.policy.max_bytes, true);
        fits.map(|()| gathered).map_err(|oversize| Failure::oversize(oversize, self.count()))
    }

    pub(super) fn failure(&self, refusal: Refusal) -> Failure {
        Failure { refusal, files: self.count(), split: false }
    }

    /// How many files they come to.
    pub(super) fn count(&self) -> usize {
        let files = |one: &Checked| {
            if let Origin::Upload(grant) = &one.origin { grant.files.len().max(1) } else { 1 }
        };
        self.carried.len() + self.items.iter().map(files).sum::<usize>()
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

    /// Whether the same arguments must mean the same message. A path or an address can give other
    /// bytes the next time, but an upload can be sent only once.
    pub(super) fn repeat_is_the_same_files(&self) -> bool {
        let any = |kind: fn(&Origin) -> bool| self.items.iter().any(|one| kind(&one.origin));
        any(|origin| matches!(origin, Origin::Upload(_)))
            || !any(|origin| matches!(origin, Origin::Web(_) | Origin::Disk))
    }

    /// Whether no file comes from anywhere but `message`.
    pub(super) fn all_from(&self, message: &Named) -> bool {
        self.items.iter().all(
            |one| matches!(&one.origin, Origin::Mailbox(file) if file.message().is_some_and(|holder| holder.id == message.id)),
        )
    }

    /// The carried files and then those of the items, in one round trip for each mailbox.
    async fn download(&self, connector: &Connector) -> Result<Vec<VerifiedFile>, Refusal> {
        let (mut labels, mut files) = (Vec::new(), self.carried.clone());
        labels.extend((0..files.len()).map(|index| carried_load(index, 0).label));
        for one in &self.items {
            if let Origin::Mailbox(file) = &one.origin {
                labels.push(one.label.clone());
                files.push(Referenced::clone(file));
            }
        }
        // Room past the cap, so that a refusal can name the exact figure.
        let opened = Referenced::files(&files, connector.policy.max_bytes.saturating_mul(2)).await;
        opened
            .into_iter()
            .zip(labels)
            .map(|(file, label)| file.map_err(|refusal| refusal.about(label)))
            .collect()
    }

    async fn resolve(&self, connector: &Connector) -> Result<Vec<Vec<Resolved>>, Refusal> {
        let (outside, mut work) = (&Outside(connector), Vec::new());
        for one in self
            .items
            .iter()
            .filter(|one| !matches!(one.origin, Origin::Mailbox(_)))
            .collect::<Vec<_>>()
        {
            work.push(async move {
                let resolved = connector.resolver.resolve_one(&one.item, outside).await;
                resolved.map_err(|error| explain(connector, error).about(&one.label))
            });
        }
        stream::iter(work).buffered(AT_ONCE).try_collect().await
    }
}

impl Origin {
    async fn of(connector: &Connector, item: &Item) -> Result<Self, Refusal> {
        Ok(match item.source().map_err(|error| explain(connector, error))? {
            Source::Reference(handle) => {
                Self::Mailbox(Box::new(connector.referenced(&handle).await?))
            }
            Source::Upload(id) => Self::Upload(Box::new(connector.upload(&id).await?)),
            Source::Url(_) if connector.resolver.fetcher.is_none() => {
                return Err(explain(connector, SourceError::NoFetching));
            }
            Source::Url(url) => Self::Web(url),
            Source::Path(_) => Self::Disk,
            Source::Text(_) | Source::Content(_) => Self::Typed,
        })
    }

    /// Its size where that is known beforehand, and else 0.
    fn size(&self) -> u64 {
        match self {
            Self::Mailbox(file) => file.size(),
            Self::Upload(grant) => grant.files.iter().map(|file| file.info.size).sum(),
            Self::Web(_) | Self::Disk | Self::Typed => 0,
        }
    }
}

impl Failure {
    pub(super) fn oversize(oversize: Oversize, files: usize) -> Self {
        Self { refusal: Refusal::new(oversize.text), files, split: oversize.split }
    }
}

#[async_trait]
impl References for Outside<'_> {
    async fn file(&self, id: &Handle) -> Result<VerifiedFile, String> {
        let file = async { self.0.referenced(id).await?.file(self.0.policy.max_bytes).await };
        file.await.map_err(|refusal| refusal.to_string())
    }

    async fn upload(&self, id: &Handle) -> Result<Vec<VerifiedFile>, String> {
        self.0.uploaded_files(id).await.map_err(|refusal| refusal.to_string())
    }
}

fn explain(connector: &Connector, error: SourceError) -> Refusal {
    match error {
        SourceError::Reference(worded) => Refusal::new(worded),
        error => Refusal::new(format!("{error}. {}", connector.file_routes())),
    }
}

fn carried_load(index: usize, bytes: u64) -> Load {
    Load { label: format!("file {} of that message", index + 1), bytes }
}

/// Each is an open file, and macOS allows a process 256.
const MOST_ITEMS: usize = 200;
const AT_ONCE: usize = 8;
