//! Word processor files, spreadsheets and presentations, old and new.
//!
//! These are read straight from their XML or records. The converters that exist as crates show
//! white, tiny and hidden content unmarked or drop it unreported, and each loses comments, speaker
//! notes or number formats; what a person does and does not see is the very thing needed here.
//! Number formats and formulas, where libraries are right, are left to them.

mod binary;
mod drawing;
mod encryption;
mod flow;
mod look;
mod numbering;
mod odf;
mod package;
mod sheet;
mod slides;
mod word;
mod xml;

use std::cmp::Reverse;

use self::package::Package;
pub(crate) use self::word::rtf::body as rtf_body;
use crate::format::{Compound, Input, Output, Zip};
use crate::{Error, Unit};

/// Reads any Office file, told by its content.
pub(crate) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    match input.bytes.trim_ascii_start() {
        [b'P', b'K', 3, 4, ..] => zipped(input.zip()?, input, out),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => compound(input.compound()?, input, out),
        rtf if rtf.starts_with(b"{\\rt") => {
            out.begin("RTF document", Unit::Whole, 1);
            rtf_body(rtf, out)
        }
        _ => sheet::csv::read(input, out),
    }
}

fn zipped(zip: &Zip<'_>, input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    if zip.has("content.xml") && (zip.has("mimetype") || zip.has("META-INF/manifest.xml")) {
        odf::read(zip, input, out)?;
    } else {
        open_xml(zip, input, out)?;
    }
    inner_files(zip, out);
    Ok(())
}

fn open_xml(zip: &Zip<'_>, input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let package = Package::open(zip)?;
    let main = package.main()?;
    if main.name.ends_with("workbook.bin") {
        return Err(Error::Unsupported(
            "binary workbooks (xlsb): ask for it as xlsx or CSV".into(),
        ));
    }
    let root = main.xml()?;
    package.metadata(out);
    match root.name() {
        "document" => word::docx::read(&main, &root, out),
        "workbook" => sheet::xlsx::load(&main, &root, input, out)?.show(input, out),
        "presentation" => slides::pptx::read(&main, &root, input, out),
        _ => Err(Error::Unsupported("this kind of Office file: ask for it as PDF".into())),
    }
}

fn compound(file: &Compound<'_>, input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    if file.has(encryption::STREAM) {
        let archive = encryption::decrypt(file, input.options.password.as_deref())?;
        return zipped(&Zip::open(&archive)?, input, out);
    } else if file.has("WordDocument") {
        word::doc::read(file, out)?;
    } else if file.has(slides::ppt::STREAM) {
        slides::ppt::read(file, out)?;
    } else if let Some(stream) = ["Workbook", "Book"].into_iter().find(|name| file.has(name)) {
        sheet::xls::load(&file.read(stream)?, input)?.show(input, out)?;
    } else {
        return Err(Error::Unrecognised);
    }
    binary::metadata(file, out);
    Ok(())
}

/// Offers pictures and embedded files as inner files, which can be read in their turn.
fn inner_files(zip: &Zip<'_>, out: &Output<'_>) {
    let has_charts = zip.names().any(|path| path.contains("/charts/"));
    let mut files = Vec::new();
    for path in zip.names() {
        let Some((folder, name)) = path.rsplit_once('/') else { continue };
        let extension = name.rsplit('.').next();
        let is_one_of = |list: &str| {
            list.split(' ')
                .any(|own| extension.is_some_and(|found| found.eq_ignore_ascii_case(own)))
        };
        // Every chart embeds a workbook, which only repeats what the chart shows.
        let is_embedded = folder.ends_with("embeddings")
            && (is_one_of("doc docx pdf ppt pptx xls") || (is_one_of("xlsx") && !has_charts));
        let is_picture = !folder.contains("docProps")
            && !folder.contains("Thumbnails")
            && is_one_of("gif jpeg jpg png tif tiff webp");
        let size = (is_embedded || is_picture).then(|| zip.size(&path)).flatten();
        if let Some(size) = size.filter(|size| is_embedded || *size >= SMALLEST_PICTURE_BYTES) {
            files.push((Reverse(size), name.to_owned(), path.clone()));
        }
    }
    if zip.names().any(|path| path.starts_with("Object ") || path.contains("/embeddings/oleObject"))
    {
        out.note("objects that other programs embedded in it are not shown");
    }
    if files.len() > MAX_INNER_FILES {
        let count = files.len();
        out.note(format!(
            "of its {count} pictures and files, the {MAX_INNER_FILES} largest are listed"
        ));
        files.sort();
    }
    for (Reverse(size), name, path) in files.into_iter().take(MAX_INNER_FILES) {
        out.file(name, size, || zip.read(&path));
    }
}

/// The note for formats whose pictures are not offered as inner files.
const HAS_PICTURES: &str = "its pictures and embedded objects are not shown";
const MAX_INNER_FILES: usize = 12;
/// Smaller ones are icons and logos.
const SMALLEST_PICTURE_BYTES: u64 = 16 * 1024;
