//! PDF, page by page: text in reading order, or a picture where a page has none.
//!
//! hayro parses the file and draws the pictures. For text, [`content`] walks a page's instructions
//! onto a [`sheet`], which knows what a person would see, and [`layout`] puts that in order.

mod annotation;
mod catalog;
mod checkbox;
mod content;
mod font;
mod graphics;
mod layout;
mod page;
mod sheet;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use hayro::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use memchr::memmem;

use self::catalog::Catalog;
use self::page::PageReader;
use crate::format::{self, Input, Output};
use crate::{Error, Unit};

pub(crate) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    if !is_pdf(input.bytes) {
        return Err(Error::Unrecognised);
    }
    let pdf = open(input)?;
    let count = u32::try_from(pdf.pages().len()).unwrap_or(u32::MAX);
    if count == 0 {
        return Err(Error::damaged("the PDF has no pages"));
    }
    out.begin("PDF", Unit::Page, count);
    if memmem::rfind(input.bytes, b"%%EOF").is_none_or(|end| input.bytes.len() - end > TRAILING) {
        out.note("the PDF does not end as it should: it may have been cut short");
    }

    let catalog = Catalog::new(&pdf);
    catalog.report(out);
    read_pages(&pdf, &catalog, &input.order(count), input, out)
}

/// Viewers accept a little junk before the header, but a zip, a mail or a web page that holds a
/// PDF near its start is not one.
fn is_pdf(bytes: &[u8]) -> bool {
    let head = bytes.get(..1024).unwrap_or(bytes);
    let Some((junk, _)) = memmem::find(head, b"%PDF-").map(|start| head.split_at(start)) else {
        return false;
    };
    let is_container = junk.starts_with(b"PK")
        || junk.starts_with(b"\x78\x9f\x3e\x22")
        || memmem::find(&junk.to_ascii_lowercase(), b"from:").is_some();
    junk.is_empty() || !is_container && memmem::find(bytes, b"endobj").is_some()
}

fn open(input: &Input<'_>) -> Result<Pdf, Error> {
    let password = input.options.password.as_deref().unwrap_or_default();
    let open = |password| Pdf::new_with_password(input.bytes.to_vec(), password);
    // One password is given for all the files of a call, and some of them may need none.
    let opened =
        open(password).or_else(|error| if password.is_empty() { Err(error) } else { open("") });
    let locked = if password.is_empty() { Error::PasswordNeeded } else { Error::WrongPassword };
    opened.map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => locked,
        // hayro forgets the cause when it has had to rebuild the file's index.
        LoadPdfError::Invalid if memmem::rfind(input.bytes, b"/Encrypt").is_some() => locked,
        LoadPdfError::Decryption(_) => {
            Error::Unsupported("PDFs that are encrypted other than with a password".to_owned())
        }
        LoadPdfError::Invalid => Error::damaged("no pages can be found in the PDF"),
    })
}

/// Reads on every core. A page that fails does not stop the others; the first failure is returned.
fn read_pages<'a>(
    pdf: &'a Pdf,
    catalog: &Catalog<'a>,
    order: &[u32],
    input: &Input<'_>,
    out: &Output<'_>,
) -> Result<(), Error> {
    let next = AtomicUsize::new(0);
    let work = || {
        let reader = PageReader::new(catalog, input.options.as_image, out);
        let mut outcome = Ok(());
        while let Some(&number) = order.get(next.fetch_add(1, Relaxed)) {
            if input.out_of_time() {
                return Err(Error::OutOfTime);
            }
            let Some(page) = pdf.pages().get(number as usize - 1) else { continue };
            let read = catch_unwind(AssertUnwindSafe(|| reader.read(number, page)));
            outcome = outcome.and(read.unwrap_or_else(|_| Err(page::damaged(number))));
        }
        outcome
    };

    let helpers = if order.len() > 1 { format::threads().min(order.len()) - 1 } else { 0 };
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (0..helpers).filter_map(spawn).collect();
        let own = work();
        helpers.into_iter().filter_map(|helper| helper.join().ok()).fold(own, Result::and)
    })
}

/// How many bytes may follow the end marker, as padding does.
const TRAILING: usize = 16 * 1024;
