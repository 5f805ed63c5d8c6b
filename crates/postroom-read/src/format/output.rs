//! Where a reader puts what it finds.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Error, Event, Hidden, Hiding, Image, InnerFile, Pages, Unit};

/// Takes a reader's findings, from any thread. Parts are numbered from 1 and may come in any order.
pub struct Output<'a> {
    emit: &'a (dyn Fn(Event) + Sync),
    pages: Pages,
    images_left: AtomicU32,
    files_seen: AtomicU32,
    wanted_file: Option<u32>,
    extracted: OnceLock<Result<(String, Vec<u8>), Error>>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(
        emit: &'a (dyn Fn(Event) + Sync),
        pages: Pages,
        images: u32,
        wanted_file: Option<u32>,
    ) -> Self {
        Self {
            emit,
            pages,
            images_left: images.into(),
            files_seen: 0.into(),
            wanted_file,
            extracted: OnceLock::new(),
        }
    }

    /// Names the format and says how many parts there are.
    pub fn begin(&self, format: &str, unit: Unit, count: u32) {
        (self.emit)(Event::Begin { format: format.to_owned(), unit, count });
    }

    /// Gives a part its name.
    pub fn title(&self, number: u32, title: impl Into<String>) {
        (self.emit)(Event::Title(number, title.into()));
    }

    /// Appends to a part's text. A part that gets neither text nor a picture counts as not read.
    pub fn text(&self, number: u32, text: impl Into<String>) {
        (self.emit)(Event::Text(number, text.into()));
    }

    /// Shows a part as a picture, which is drawn only if this call will use it.
    pub fn picture(
        &self,
        number: u32,
        draw: impl FnOnce() -> Result<Image, Error>,
    ) -> Result<(), Error> {
        let claim =
            || self.images_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        let image = (self.pages.contains(number) && claim()).then(draw).transpose()?;
        (self.emit)(Event::Picture(number, image));
        Ok(())
    }

    /// Reports text that a person would not see.
    pub fn hidden(&self, part: u32, hiding: Hiding, text: impl Into<String>) {
        (self.emit)(Event::Hidden(Hidden { part, hiding, text: text.into() }));
    }

    /// Hands over metadata, to be scanned and not shown.
    pub fn unshown(&self, text: impl Into<String>) {
        (self.emit)(Event::Unshown(text.into()));
    }

    /// Adds a remark. It is printed outside the fence, so it must not quote the file.
    pub fn note(&self, note: impl Into<String>) {
        (self.emit)(Event::Note(note.into()));
    }

    /// Lists an inner file, which is loaded only if it is being extracted. The order must not vary.
    pub fn file(
        &self,
        name: impl Into<String>,
        size: u64,
        load: impl FnOnce() -> Result<Vec<u8>, Error>,
    ) {
        let name = name.into();
        if Some(self.files_seen.fetch_add(1, Relaxed)) == self.wanted_file {
            self.extracted.get_or_init(|| Ok((name.clone(), load()?)));
        }
        (self.emit)(Event::File(InnerFile { name, size }));
    }

    /// The name and bytes of the inner file that was wanted, if it came.
    pub(super) fn extracted(self) -> Option<Result<(String, Vec<u8>), Error>> {
        self.extracted.into_inner()
    }
}
