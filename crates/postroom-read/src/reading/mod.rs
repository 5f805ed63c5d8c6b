//! A file that has been read and scanned, and the results that are cut from it.

mod cache;
mod excerpt;
mod paging;
mod remarks;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

pub use self::excerpt::{Position, Shown};
pub use self::paging::{Page, Paged};
use crate::{Contacts, Document, Error, Findings, Image, Options, Pages, Source, fence, one_line};

/// What a file says, with its findings. Its text is only ever handed out inside a fence.
pub struct Reading {
    document: Document,
    /// The `warning:` and `note:` lines, which hold for the whole file.
    findings: String,
    planted: Option<Contacts>,
    options: Options,
    /// Kept only if there are pictures, which are drawn as they are asked for.
    source: Option<Source>,
    pictures_at_once: u32,
    /// The pictures that were drawn last.
    drawn: Mutex<BTreeMap<u32, Image>>,
}

impl Reading {
    /// Reads a file in the sandbox and scans all of it. Pictures are drawn `pictures_at_once`.
    pub async fn of(source: Source, options: &Options, pictures_at_once: u32) -> Self {
        // The first scan of a process builds the lexicon, which need not wait for the child.
        tokio::task::spawn_blocking(|| Findings::default().plain("", "warming up"));
        let document = source.read(options, pictures_at_once, |_| ControlFlow::Continue(())).await;
        let (own_source, own_options) = (source.clone(), options.clone());
        let scan = move || Self::scan(document, own_source, own_options, pictures_at_once);
        tokio::task::spawn_blocking(scan).await.unwrap_or_else(|_| {
            let error = Some(Error::damaged("its text could not be scanned"));
            Self::scan(Document { error, ..Document::default() }, source, options.clone(), 0)
        })
    }

    /// Why the file was not read to its end, if it was not.
    pub fn error(&self) -> Option<&Error> {
        self.document.error.as_ref()
    }

    /// The addresses and hosts in the file, if it drew a warning.
    pub fn planted(&self) -> Option<&Contacts> {
        self.planted.as_ref()
    }

    /// The files inside, whose indices [`Source::inside`] takes. Their names belong in a fence.
    pub fn files(&self) -> &[crate::InnerFile] {
        &self.document.files
    }

    fn scan(
        mut document: Document,
        source: Source,
        options: Options,
        pictures_at_once: u32,
    ) -> Self {
        let (mut findings, unit) = (Findings::default(), document.unit);
        for (&number, part) in &mut document.parts {
            let place = unit.place(number);
            if !part.title.is_empty() {
                part.title = one_line(&findings.plain(&place, &part.title), LONGEST_TITLE);
            }
            // Defused now, so that its tokens are counted as they will be shown.
            part.text = fence::defuse(findings.plain(&place, &part.text).trim_end());
        }
        let mut hidden = BTreeMap::<_, String>::new();
        for piece in std::mem::take(&mut document.hidden) {
            hidden.entry((piece.part, piece.hiding)).or_default().extend([&piece.text, " "]);
        }
        for ((number, hiding), text) in hidden {
            findings.hidden(&unit.place(number), hiding, &text);
        }
        findings.unshown("the file's metadata", &std::mem::take(&mut document.unshown));
        let names = document.files.iter().map(|file| &file.name).chain([&source.name]);
        findings.plain("a file's name", &names.flat_map(|name| [name, "\n"]).collect::<String>());

        Self {
            findings: findings.lines(),
            planted: findings.is_flagged().then(|| findings.contacts()),
            options,
            source: document.parts.values().any(|part| part.is_picture).then_some(source),
            pictures_at_once,
            drawn: Mutex::new(take_pictures(&mut document)),
            document,
        }
    }

    /// The picture of part `number`. If it has to be drawn, so are the next ones among `pages`.
    async fn picture(&self, number: u32, pages: &Pages) -> Result<Image, Error> {
        let drawn = || self.drawn.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(image) = drawn().get(&number) {
            return Ok(image.clone());
        }
        let undrawn = || Error::damaged("its picture cannot be drawn");
        let parts = self.document.parts.range(number..);
        let next = parts.filter(|(number, part)| part.is_picture && pages.contains(**number));
        let next: Vec<_> = next.map(|(&n, _)| n).take(self.pictures_at_once as usize).collect();

        let options = Options { pages: next.iter().copied().collect(), ..self.options.clone() };
        let has_all = |document: &Document| {
            let has_come = |number| document.parts.get(number).is_some_and(|part| part.is_picture);
            if next.iter().all(has_come) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let source = self.source.as_ref().ok_or_else(undrawn)?;
        let mut document = source.read(&options, self.pictures_at_once, has_all).await;
        let pictures = take_pictures(&mut document);
        let image = pictures.get(&number).cloned();
        *drawn() = pictures;
        image.ok_or_else(|| document.error.unwrap_or_else(undrawn))
    }

    /// About how many bytes it keeps.
    fn weight(&self) -> u64 {
        let parts = self.document.parts.values().map(|part| part.text.len() + part.title.len());
        let names = self.files().iter().map(|file| file.name.len());
        let pictures = u64::from(self.pictures_at_once) * Image::MAX_BYTES as u64;
        parts.chain(names).map(|bytes| bytes as u64 + 100).sum::<u64>()
            + self.source.as_ref().map_or(0, |source| source.size + pictures)
    }
}

fn take_pictures(document: &mut Document) -> BTreeMap<u32, Image> {
    let pictures = document.parts.iter_mut().filter_map(|(&n, part)| Some((n, part.image.take()?)));
    pictures.filter(|(_, image)| image.bytes.len() <= Image::MAX_BYTES).collect()
}

const LONGEST_TITLE: usize = 100;
