//! Word processor files, spreadsheets and presentations, old and new.
//!
//! These are read straight from their XML or records. The converters that exist as crates show
//! white, tiny and hidden content unmarked or drop it unreported, and each loses comments, speaker
//! notes or number formats; what a person does and does not see is the very thing needed here.
//! Number formats and formulas, where libraries are right, are left to them.

mod binary;
mod drawing;
mod flow;
mod look;
mod numbering;
mod odf;
mod package;
mod sheet;
mod slides;
mod word;
mod xml;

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
        return odf::read(zip, input, out);
    }
    let package = Package::open(zip)?;
    let main = package.main()?;
    if main.name.ends_with("workbook.bin") {
        return Err(Error::Unsupported(
            "binary workbooks (xlsb): ask for it as xlsx or CSV".into(),
        ));
    }
    let root = main.xml()?;
    match root.name() {
        "document" => word::docx::read(&main, &root, out)?,
        "workbook" => sheet::xlsx::load(&main, &root, input, out)?.show(input, out)?,
        "presentation" => slides::pptx::read(&main, &root, input, out)?,
        _ => return Err(Error::Unrecognised),
    }
    package.metadata(out);
    Ok(())
}

fn compound(file: &Compound<'_>, input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    if file.has("EncryptedPackage") {
        return Err(encrypted());
    } else if file.has("WordDocument") {
        word::doc::read(file, out)?;
    } else if file.has(slides::ppt::STREAM) {
        slides::ppt::read(file, out)?;
    } else if let Some(stream) = ["Workbook", "Book"].into_iter().find(|name| file.has(name)) {
        let book = sheet::xls::load(&file.read(stream)?, input)?;
        book.show(input, out)?;
    } else {
        return Err(Error::Unrecognised);
    }
    binary::metadata(file, out);
    Ok(())
}

fn encrypted() -> Error {
    Error::Unsupported(
        "encrypted Office files, with or without their password: ask for a copy that is not \
         password-protected, or for a PDF"
            .into(),
    )
}
