//! Builds the smallest files that hold what a test needs.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// A docx, xlsx or pptx. A part's relationships get their target as their id.
#[derive(Default)]
pub(super) struct Package {
    parts: Vec<(String, String)>,
    relationships: BTreeMap<String, String>,
}

impl Package {
    pub(super) fn new(main: &str) -> Self {
        Self::default().part("", "officeDocument", "main", main)
    }

    /// Adds a part that `owner` refers to.
    pub(super) fn part(mut self, owner: &str, kind: &str, name: &str, xml: &str) -> Self {
        self.parts.push((name.into(), xml.into()));
        self.relate(owner, &format!(r#"Id="{name}" Type="http://types/{kind}" Target="{name}""#))
    }

    pub(super) fn link(self, owner: &str, url: &str) -> Self {
        self.relate(
            owner,
            &format!(r#"Id="link" Type="hyperlink" Target="{url}" TargetMode="External""#),
        )
    }

    pub(super) fn bytes(mut self) -> Vec<u8> {
        for (owner, list) in self.relationships {
            self.parts.push((
                format!("_rels/{owner}.rels"),
                format!("<Relationships>{list}</Relationships>"),
            ));
        }
        zip(&self.parts)
    }

    fn relate(mut self, owner: &str, attributes: &str) -> Self {
        *self.relationships.entry(owner.into()).or_default() +=
            &format!("<Relationship {attributes}/>");
        self
    }
}

pub(super) fn docx(body: &str) -> Package {
    Package::new(&format!("<w:document><w:body>{body}</w:body></w:document>"))
}

/// A workbook whose sheets are given by name and content, with `settings` after their list.
pub(super) fn xlsx(sheets: &[(&str, &str)], settings: &str) -> Package {
    let entry = |(name, _): &(&str, _)| {
        let state = if *name == "Hidden" { "hidden" } else { "visible" };
        format!(r#"<sheet name="{name}" state="{state}" r:id="{name}"/>"#)
    };
    let list: String = sheets.iter().map(entry).collect();
    let package = Package::new(&format!("<workbook><sheets>{list}</sheets>{settings}</workbook>"));
    sheets.iter().fold(package, |package, (name, content)| {
        package.part("main", "worksheet", name, &format!("<worksheet>{content}</worksheet>"))
    })
}

/// Rows of numbers, text, and formulas with no stored value.
pub(super) fn rows(rows: &[&[&str]]) -> String {
    let cell = |text: &&str| match text.strip_prefix('=') {
        Some(formula) => format!("<c><f>{}</f><v/></c>", quick_xml::escape::escape(formula)),
        None if text.parse::<f64>().is_ok() => format!("<c><v>{text}</v></c>"),
        None => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    rows.iter()
        .map(|row| format!("<row>{}</row>", row.iter().map(cell).collect::<String>()))
        .collect()
}

pub(super) fn open_document(styles: &str, body: &str) -> Vec<u8> {
    let content = format!(
        "<office:document-content><office:automatic-styles>{styles}</office:automatic-styles>\
         <office:body>{body}</office:body></office:document-content>"
    );
    zip(&[("mimetype", "application/vnd.oasis.opendocument"), ("content.xml", &content)])
}

pub(super) fn zip(parts: &[(impl AsRef<str>, impl AsRef<str>)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, text) in parts {
        zip.start_file(name.as_ref(), options).unwrap();
        zip.write_all(text.as_ref().as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub(super) fn compound(streams: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    for (name, bytes) in streams {
        file.create_stream(name).unwrap().write_all(bytes).unwrap();
    }
    file.into_inner().into_inner()
}
