//! The one pipeline behind `attachments`: every source is checked, then all are fetched at once.
//! Nothing is spent on the way, so after a failure every other source still works.

use async_trait::async_trait;
use postroom_files::{
    AttachmentError, Grant, Handle, HostCheck, References, Resolved, Source, SourceError,
    VerifiedFile,
};
use postroom_mail::compose::{Attachment, MarkupError, Redacted, content_id};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::carried::{self, Carried, Fetched};
use super::missing_files::Tally;
use super::outline::ListedFile;
use super::size::{Load, Oversize, check_cap, download_limit};
use super::{Item, Outside};
use crate::Refusal;
use crate::approval::Approval;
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
    carried: Option<Carried>,
    items: Vec<Checked>,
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
    /// A path, or what the model typed. It is read at once, so that it cannot change unseen.
    Local(Vec<Resolved>),
}

/// Every file of a message.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) carried: Fetched,
    pub(super) attachments: Vec<Attachment>,
    pub(super) loads: Vec<Load>,
    pub(super) uploads: Vec<Handle>,
    /// A line for each thing that does not go just as it was named, or could not be verified.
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
        let is_exact = sources.carried_files().count() + sources.referenced().count() == 0;
        let fits = check_cap(&sources.known_loads(), connector.policy.max_bytes, is_exact);
        fits.map_err(|oversize| sources.oversize(oversize))?;
        Ok(sources)
    }

    /// Nothing is fetched from the web without `approval`.
    pub(super) async fn gather(
        &self,
        connector: &Connector,
        approval: Option<&Approval>,
    ) -> Result<Gathered, Failure> {
        let gathered = self.fetch(connector, approval).await;
        let gathered = gathered.map_err(|refusal| self.failure(refusal))?;
        let fits = check_cap(&gathered.loads, connector.policy.max_bytes, true);
        fits.map(|()| gathered).map_err(|oversize| self.oversize(oversize))
    }

    /// Each file, as the person is shown it.
    pub(super) fn listed(&self) -> Vec<ListedFile> {
        let carried = self.carried_files().map(|file| ListedFile::in_mailbox(&file));
        carried.chain(self.items.iter().flat_map(Checked::listed)).collect()
    }

    pub(super) fn failure(&self, refusal: Refusal) -> Failure {
        Failure { refusal, files: self.tally(), split: false }
    }

    /// A body that shows a picture which is not attached is refused over a file like any other.
    pub(super) fn faulty_markup(&self, error: MarkupError) -> Failure {
        let lacks_picture =
            matches!(error, MarkupError::MissingPicture(_) | MarkupError::RemoteContent(_));
        let mut failure = self.failure(error.into());
        failure.files.count = failure.files.count.max(lacks_picture.into());
        failure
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
            count: self.carried.as_ref().map_or(0, Carried::file_count)
                + self.items.iter().map(files).sum::<usize>(),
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
            let origin = self.origin_of(connector, item).await.map_err(|no| no.about(&label))?;
            self.items.push(Checked { label, item: item.clone(), origin });
        }
        Ok(())
    }

    async fn origin_of(&self, connector: &Connector, item: &Item) -> Result<Origin, Refusal> {
        Ok(match item.source().map_err(|error| explain(connector, error))? {
            Source::Reference(handle) => {
                let file = connector.referenced(&handle).await?;
                Origin::Mailbox(handle, Box::new(file))
            }
            Source::Upload(id) => Origin::Upload(Box::new(connector.complete_upload(&id).await?)),
            Source::Url(_) if connector.resolver.fetcher.is_none() => {
                return Err(explain(connector, SourceError::NoFetching));
            }
            Source::Url(url) => Origin::Web(url),
            Source::Path(_) | Source::Text(_) | Source::Content(_) => {
                let handles = Handles::new(connector, self, None);
                let read = connector.resolver.resolve(std::slice::from_ref(item), &handles).await;
                Origin::Local(read.map_err(|error| explain(connector, error.cause))?.concat())
            }
        })
    }

    async fn fetch(
        &self,
        connector: &Connector,
        approval: Option<&Approval>,
    ) -> Result<Gathered, Refusal> {
        let carrying = async {
            let Some(carried) = &self.carried else { return Ok(Fetched::default()) };
            let taken = self.known_loads().iter().map(|load| load.bytes).sum();
            carried.fetch(connector, connector.policy.max_bytes.saturating_sub(taken)).await
        };
        let (carried, resolved) = tokio::try_join!(carrying, self.resolve(connector, approval))?;
        let mut gathered = Gathered {
            loads: carried::loads(carried.files.iter().map(|one| one.file.size())).collect(),
            notes: carried.notes.clone(),
            carried,
            ..Gathered::default()
        };

        let mut resolved = resolved.into_iter();
        for Checked { label, origin, .. } in &self.items {
            let files = match origin {
                Origin::Local(files) => files.clone(),
                _ => resolved.next().unwrap_or_default(),
            };
            let bytes = files.iter().map(|one| one.file.size()).sum();
            gathered.loads.push(Load { label: label.clone(), bytes });
            if let Origin::Upload(grant) = origin {
                gathered.uploads.push(grant.id.clone());
            }
            for Resolved { mut file, inline, proof } in files {
                gathered.notes.extend(proof.caveat().map(|caveat| format!("{label} {caveat}.\n")));
                if matches!(origin, Origin::Mailbox(_, file) if file.is_whole_message())
                    && let Some(redacted) = Redacted::of(&file).await?
                {
                    gathered.notes += &format!("{label} {}.\n", redacted.caveat());
                    file = redacted.file;
                }
                let content_id = inline.then(|| content_id(file.name()));
                gathered.attachments.push(Attachment { file, content_id });
            }
        }
        Ok(gathered)
    }

    /// The files of each item that has not been read yet.
    async fn resolve(
        &self,
        connector: &Connector,
        approval: Option<&Approval>,
    ) -> Result<Vec<Vec<Resolved>>, Refusal> {
        let unread = || self.items.iter().filter(|one| !matches!(one.origin, Origin::Local(_)));
        let items: Vec<_> = unread().map(|one| one.item.clone()).collect();
        let handles = Handles::new(connector, self, approval);
        let resolved = connector.resolver.resolve(&items, &handles).await;
        resolved.map_err(|AttachmentError { index, cause }| {
            explain(connector, cause).about(unread().nth(index).map_or("", |one| &one.label))
        })
    }

    /// The sizes that are known before anything is fetched.
    fn known_loads(&self) -> Vec<Load> {
        let listed = self.items.iter();
        let listed = listed.map(|one| Load { label: one.label.clone(), bytes: one.origin.size() });
        carried::loads(self.carried_files().map(|file| file.size())).chain(listed).collect()
    }

    fn carried_files(&self) -> impl Iterator<Item = Referenced> {
        self.carried.iter().flat_map(Carried::files)
    }

    fn referenced(&self) -> impl Iterator<Item = (&Handle, &Referenced)> {
        self.items.iter().filter_map(|one| match &one.origin {
            Origin::Mailbox(handle, file) => Some((handle, &**file)),
            _ => None,
        })
    }
}

impl Checked {
    fn listed(&self) -> Vec<ListedFile> {
        let files = match &self.origin {
            Origin::Mailbox(_, file) => vec![ListedFile::in_mailbox(file)],
            Origin::Upload(grant) => {
                grant.files.iter().map(|file| ListedFile::exact(&file.info)).collect()
            }
            Origin::Web(url) => vec![ListedFile::on_the_web(url)],
            Origin::Local(files) => {
                let path = self.item.path.as_deref().filter(|path| !path.is_empty());
                files.iter().map(|one| ListedFile::local(one.file.info(), path)).collect()
            }
        };
        let name = self.item.filename.as_deref().filter(|name| !name.is_empty());
        files.into_iter().map(|file| file.renamed(name)).collect()
    }
}

impl Origin {
    /// Its size where that is known beforehand, and else 0.
    fn size(&self) -> u64 {
        match self {
            Self::Mailbox(_, file) => file.size(),
            Self::Upload(grant) => grant.files.iter().map(|file| file.info.size).sum(),
            Self::Local(files) => files.iter().map(|one| one.file.size()).sum(),
            Self::Web(_) => 0,
        }
    }
}

/// Gives the resolver the files behind the handles of one message.
struct Handles<'a> {
    connector: &'a Connector,
    sources: &'a Sources,
    approval: Option<&'a Approval>,
    /// The first reference that is asked for fetches them all, in one round trip for each mailbox.
    downloaded: OnceCell<Vec<Result<VerifiedFile, Refusal>>>,
}

impl<'a> Handles<'a> {
    fn new(connector: &'a Connector, sources: &'a Sources, approval: Option<&'a Approval>) -> Self {
        Self { connector, sources, approval, downloaded: OnceCell::new() }
    }
}

#[async_trait]
impl References for Handles<'_> {
    async fn file(&self, id: &Handle) -> Result<VerifiedFile, String> {
        let download = || async {
            let files: Vec<_> = self.sources.referenced().map(|(_, file)| file.clone()).collect();
            Referenced::files(&files, download_limit(self.connector)).await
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
        self.approval.ok_or("the person has not approved a fetch")?;
        Outside(self.connector).permit(host).await
    }
}

fn explain(connector: &Connector, error: SourceError) -> Refusal {
    match error {
        SourceError::Reference(worded) => Refusal::new(worded),
        error => Refusal::new(format!("{error}. {}", connector.file_routes())),
    }
}

/// Each is an open file, and macOS allows a process 256.
const MOST_ITEMS: usize = 200;
