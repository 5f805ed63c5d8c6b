//! The smallest files of each kind.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

/// A page for each content stream. Readers rebuild the index that it lacks.
pub(super) fn pdf(pages: &[impl AsRef<str>]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 3 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!(
            "<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 600 20] /Resources \
             << /Font << /F << /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>",
            pages.len()
        ),
    ];
    for content in pages.iter().map(AsRef::as_ref) {
        objects
            .push(format!("<< /Type /Page /Parent 2 0 R /Contents {} 0 R >>", objects.len() + 2));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let objects = objects.iter().zip(1..).map(|(body, n)| format!("{n} 0 obj\n{body}\nendobj\n"));
    format!("%PDF-1.4\n{}trailer\n<< /Root 1 0 R >>\n%%EOF\n", objects.collect::<String>()).into()
}

pub(super) fn words(text: &str) -> String {
    format!("BT /F 8 Tf 5 5 Td ({text}) Tj ET\n")
}

pub(super) const SCAN: &str =
    "600 0 0 20 0 0 cm BI /W 2 /H 2 /CS /G /BPC 8 /F /AHx ID 00ffffff> EI";

pub(super) fn docx(text: &str) -> Vec<u8> {
    office(&format!("<document><body><p><r><t>{text}</t></r></p></body></document>"), "", "")
}

/// One formula, with no stored value.
pub(super) fn xlsx(formula: &str) -> Vec<u8> {
    let book = r#"<workbook><sheets><sheet name="Sums" r:id="part"/></sheets></workbook>"#;
    office(book, "worksheet", &format!("<worksheet><row><c><f>{formula}</f></c></row></worksheet>"))
}

pub(super) fn pptx(text: &str) -> Vec<u8> {
    let deck = r#"<presentation><sldIdLst><sldId id="256" r:id="part"/></sldIdLst></presentation>"#;
    let shape = format!("<sp><txBody><p><r><t>{text}</t></r></p></txBody></sp>");
    office(deck, "slide", &format!("<sld><cSld><spTree>{shape}</spTree></cSld></sld>"))
}

fn office(main: &str, kind: &str, part: &str) -> Vec<u8> {
    let link = |kind, name| {
        format!(
            r#"<Relationships><Relationship Id="{name}" Type="x/{kind}" Target="{name}"/></Relationships>"#
        )
    };
    let (root, own) = (link("officeDocument", "main"), link(kind, "part"));
    zip(&[("_rels/.rels", &*root), ("_rels/main.rels", &own), ("main", main), ("part", part)], None)
}

pub(super) fn zip(
    files: &[(impl AsRef<str>, impl AsRef<[u8]>)],
    password: Option<&str>,
) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let plain = SimpleFileOptions::default();
    let options =
        password.map_or(plain, |key| plain.with_aes_encryption(zip::AesMode::Aes256, key));
    for (name, bytes) in files {
        zip.start_file(name.as_ref(), options).unwrap();
        zip.write_all(bytes.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A body, and one file with both a short name and a long one.
pub(super) fn winmail(body: &str, name: &str, bytes: &[u8]) -> Vec<u8> {
    let record = |level: u8, attribute: u32, value: &[u8]| {
        let sum = value.iter().fold(0_u16, |sum, &byte| sum.wrapping_add(byte.into()));
        let size = (value.len() as u32).to_le_bytes();
        [&[level][..], &attribute.to_le_bytes(), &size, value, &sum.to_le_bytes()].concat()
    };
    let name = utf16(name);
    let head = [1, 0x3707_001f, 1, name.len() as u32].map(u32::to_le_bytes).concat();
    [
        b"\x78\x9f\x3e\x22\x01\x00".to_vec(),
        record(1, 0x2_800c, body.as_bytes()),
        record(2, 0x6_9002, &[0; 14]),
        record(2, 0x1_8010, b"SHORT~1.BIN\0"),
        record(2, 0x6_800f, bytes),
        record(2, 0x6_9005, &[head, name].concat()),
    ]
    .concat()
}

/// An Outlook message that holds a message, which holds one file.
pub(super) fn outlook(name: &str, bytes: &[u8]) -> Vec<u8> {
    let attached = "__attach_version1.0_#00000000";
    let inner = format!("{attached}/__substg1.0_3701000D");
    let streams = [
        ("__substg1.0_0037001F".to_owned(), utf16("Fwd: Grüße")),
        ("__nameid_version1.0/__substg1.0_00030102".to_owned(), vec![8, 0x82, 0, 0, 6, 0, 0, 0]),
        ("__substg1.0_8000001F".to_owned(), utf16("Room 4")),
        ("__substg1.0_10130102".to_owned(), b"<p>See below<p hidden>unseen".to_vec()),
        (format!("{attached}/__substg1.0_3001001F"), utf16("Grüße")),
        (format!("{inner}/__properties_version1.0"), vec![0; 24]),
        (format!("{inner}/__substg1.0_1000001F"), utf16("The first message")),
        (format!("{inner}/{attached}/__substg1.0_3707001F"), utf16(name)),
        (format!("{inner}/{attached}/__substg1.0_37010102"), bytes.to_vec()),
    ];
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    for (path, bytes) in streams {
        file.create_storage_all(path.rsplit_once('/').map_or("/", |(storage, _)| storage)).unwrap();
        file.create_stream(path).unwrap().write_all(&bytes).unwrap();
    }
    file.into_inner().into_inner()
}

/// SignedData as mail programs stream it: open lengths, and the content in pieces.
pub(super) fn signed(content: &[u8]) -> Vec<u8> {
    let pieces = content.chunks(100).flat_map(|piece| [&[4, piece.len() as u8], piece].concat());
    let start =
        b"\x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02\xa0\x80\x30\x80\x02\x01\x01\x31\x00\
        \x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01\xa0\x80\x24\x80";
    start.iter().copied().chain(pieces).chain([0; 12]).collect()
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
