//! The one pipeline behind `attachments`: every source is checked, then all are fetched at once.

use postroom_files::{Handle, MediaType, Sha256, VerifiedFile};
use postroom_mail::compose::{Attachment, content_id};
use postroom_mail::mime::Part;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::size::{Load, Oversize, check_cap};
use crate::Refusal;
use crate::connector::{Connector, Named, Referenced};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Item {
    /// A fref_ from read_email, or a msg_ id
    file_ref: String,
    filename: Option<String>,
    content_type: Option<String>,
    inline: Option<bool>,
    sha256: Option<String>,
    size_bytes: Option<u64>,
}

pub(crate) fn fit_attachments_schema(_: &mut Value, _: &Connector, _: bool) {}

/// Sources that have been checked, and not yet fetched.
pub(super) struct Sources {
    carried: Vec<Referenced>,
    items: Vec<(Item, Referenced)>,
}

/// Every file of a message.
pub(super) struct Gathered {
    pub(super) carried: Vec<VerifiedFile>,
    pub(super) attachments: Vec<Attachment>,
    pub(super) loads: Vec<Load>,
    pub(super) uploads: Vec<Handle>,
    pub(super) notes: String,
}

/// A refusal over a file.
pub(super) struct Failure {
    pub(super) refusal: Refusal,
    pub(super) files: usize,
    pub(super) split: bool,
}

impl Failure {
    pub(super) fn oversize(oversize: Oversize, files: usize) -> Self {
        Self { refusal: Refusal::new(oversize.text), files, split: oversize.split }
    }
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
        let files = sources.carried.len() + items.len();
        for (index, item) in items.iter().enumerate() {
            let found = async { connector.referenced(&Handle::parse(&item.file_ref)?).await }.await;
            let found = found.map_err(|refusal| Failure {
                refusal: refusal.about(format!("attachments[{index}]")),
                files,
                split: false,
            })?;
            sources.items.push((item.clone(), found));
        }
        let loads: Vec<_> =
            sources.all().map(|(label, file)| Load { label, bytes: file.size() }).collect();
        check_cap(&loads, connector.policy.max_bytes, false)
            .map_err(|o| Failure::oversize(o, files))?;
        Ok(sources)
    }

    fn all(&self) -> impl Iterator<Item = (String, &Referenced)> {
        let carried = self.carried.iter().zip(1..).map(|(file, n)| (format!("its file {n}"), file));
        carried.chain(
            self.items.iter().enumerate().map(|(n, (_, file))| (format!("attachments[{n}]"), file)),
        )
    }

    pub(super) async fn gather(&self, connector: &Connector) -> Result<Gathered, Failure> {
        let cap = connector.policy.max_bytes;
        let (mut files, mut loads) = (Vec::new(), Vec::new());
        for (label, file) in self.all() {
            let file = file.file(cap * 2).await;
            let file = file.map_err(|refusal| self.failure(refusal.about(&label)))?;
            loads.push(Load { label, bytes: file.size() });
            files.push(file);
        }
        check_cap(&loads, cap, true).map_err(|o| Failure::oversize(o, self.count()))?;
        let mut attachments = Vec::new();
        for (mut file, (item, _)) in
            files.split_off(self.carried.len()).into_iter().zip(&self.items)
        {
            if item.size_bytes.is_some_and(|size| size != file.size())
                || item
                    .sha256
                    .as_ref()
                    .is_some_and(|sha| sha.parse::<Sha256>().ok() != Some(file.sha256()))
            {
                return Err(self.failure(Refusal::new("its size or sha256 is not the one given.")));
            }
            if let Some(name) = &item.filename {
                file = file.with_name(name);
            }
            if let Some(media_type) = item.content_type.as_deref().and_then(MediaType::parse) {
                file = file.with_media_type(media_type);
            }
            attachments.push(Attachment {
                content_id: (item.inline == Some(true)).then(|| content_id(file.name())),
                file,
            });
        }
        Ok(Gathered {
            carried: files,
            attachments,
            loads,
            uploads: Vec::new(),
            notes: String::new(),
        })
    }

    pub(super) fn failure(&self, refusal: Refusal) -> Failure {
        Failure { refusal, files: self.count(), split: false }
    }

    pub(super) fn count(&self) -> usize {
        self.carried.len() + self.items.len()
    }

    pub(super) fn urls(&self) -> impl Iterator<Item = &url::Url> {
        std::iter::empty()
    }

    pub(super) fn drop_urls(&mut self) -> usize {
        0
    }

    pub(super) fn repeat_is_the_same_files(&self) -> bool {
        true
    }

    pub(super) fn all_from(&self, message: &Named) -> bool {
        self.all().all(|(_, file)| file.message.id == message.id)
    }
}
