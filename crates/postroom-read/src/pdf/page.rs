//! One page, as text or as a picture.

use hayro::hayro_interpret::InterpreterSettings;
use hayro::hayro_syntax::page::Page;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};

use super::annotation::Annotations;
use super::catalog::Catalog;
use super::content::Walker;
use super::font::Fonts;
use super::layout;
use super::sheet::Nature;
use crate::format::Output;
use crate::{Error, Hiding, Image, picture};

/// Reads pages on one thread, which keeps the fonts that it meets.
pub(super) struct PageReader<'r, 'a> {
    catalog: &'r Catalog<'a>,
    fonts: Fonts<'a>,
    as_image: bool,
    out: &'r Output<'r>,
}

impl<'r, 'a> PageReader<'r, 'a> {
    pub(super) fn new(catalog: &'r Catalog<'a>, as_image: bool, out: &'r Output<'r>) -> Self {
        Self { catalog, fonts: Fonts::default(), as_image, out }
    }

    pub(super) fn read(&self, number: u32, page: &'a Page<'a>) -> Result<(), Error> {
        let mut walker = Walker::new(page, self.catalog, &self.fonts);
        walker.walk_page(page);
        let annotations = Annotations::read(page, self.catalog, &mut walker);
        let outcome = if walker.is_damaged { Err(damaged(number)) } else { Ok(()) };
        let mut view = walker.sheet.view();
        // Where there are fields, they say what is ticked.
        if annotations.fields.is_empty() && view.nature != Nature::Picture {
            view.shown.extend(view.checkboxes.glyphs(&view.shown));
        }

        let mut text = layout::text(&view.shown, &annotations.fields, &view.rules);
        annotations.append_to(&mut text, &view.shown);
        for (hiding, glyphs) in view.hidden {
            let hidden = layout::text(&glyphs, &[], &[]);
            // Shadows and outlines repeat text that shows.
            if hidden.lines().any(|line| !text.contains(line)) {
                self.out.hidden(number, hiding, hidden.trim_end());
            }
        }
        for hidden in annotations.hidden {
            self.out.hidden(number, Hiding::Invisible, hidden);
        }

        // A page of which nothing could be read must not pass for a blank one.
        if !text.is_empty() || view.nature != Nature::Text || outcome.is_ok() {
            self.show(number, page, text, view.nature)?;
        }
        outcome
    }

    fn show(
        &self,
        number: u32,
        page: &'a Page<'a>,
        mut text: String,
        nature: Nature,
    ) -> Result<(), Error> {
        let is_short = self.catalog.page_count() <= SHORT_SCAN;
        let (as_text, as_picture) = match nature {
            _ if self.as_image => (false, true),
            Nature::Unspelled => (false, true),
            Nature::Picture => (true, true),
            Nature::Text => (true, false),
            Nature::Illustrated => {
                text.push_str("[picture]\n");
                self.out.note("`asImage` shows the pages that hold a [picture]");
                (true, false)
            }
            Nature::Recognised => {
                self.out
                    .note("the text layer of a scan may be wrong: its picture (`asImage`) decides");
                (true, is_short)
            }
        };
        if as_text {
            self.out.text(number, text);
        } else {
            self.out.unshown(text);
        }
        if as_picture { self.out.picture(number, || draw(page)) } else { Ok(()) }
    }
}

fn draw<'a>(page: &'a Page<'a>) -> Result<Image, Error> {
    let (width, height) = page.render_dimensions();
    // hayro rounds the size down.
    let scale = (picture::LONG_SIDE as f32 + 0.01) / width.max(height);
    let pixmap = hayro::render(
        page,
        &RenderCache::new(),
        &InterpreterSettings::default(),
        &RenderSettings::default(),
        &PixmapSettings {
            x_scale: scale.max(1.01 / width),
            y_scale: scale.max(1.01 / height),
            bg_color: WHITE,
        },
    );
    picture::encode_opaque(pixmap.data_as_u8_slice(), pixmap.width().into(), pixmap.height().into())
}

pub(super) fn damaged(number: u32) -> Error {
    Error::damaged(format!("page {number} of the PDF cannot be read in full"))
}

/// A scan of so few pages, such as a receipt, comes as pictures as well as its text layer.
const SHORT_SCAN: usize = 3;
