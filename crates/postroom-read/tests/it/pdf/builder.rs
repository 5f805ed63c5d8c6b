//! Writes small PDFs. Pages are 600 by 800 points, and `/F` is Helvetica.

use postroom_read::{Document, Options, read_here};

#[derive(Default)]
pub(super) struct Pdf {
    objects: Vec<(String, Option<Vec<u8>>)>,
    pages: Vec<String>,
    /// Further entries of the catalogue, the trailer, and the pages' resources and fonts.
    pub(super) catalog: String,
    pub(super) trailer: String,
    pub(super) resources: String,
    pub(super) fonts: String,
}

impl Pdf {
    pub(super) fn of(content: &str) -> Self {
        let mut pdf = Self::default();
        pdf.page(content, "");
        pdf
    }

    /// Adds an object and returns its reference.
    pub(super) fn object(&mut self, body: &str) -> String {
        self.objects.push((body.to_owned(), None));
        format!("{} 0 R", self.objects.len() + FIXED_OBJECTS)
    }

    pub(super) fn stream(&mut self, entries: &str, data: impl AsRef<[u8]>) -> String {
        let data = data.as_ref().to_vec();
        self.objects.push((format!("<< {entries} /Length {} >>", data.len()), Some(data)));
        format!("{} 0 R", self.objects.len() + FIXED_OBJECTS)
    }

    pub(super) fn page(&mut self, content: &str, entries: &str) {
        let content = self.stream("", content);
        let page = format!("<< /Type /Page /Parent 2 0 R /Contents {content} {entries} >>");
        let page = self.object(&page);
        self.pages.push(page);
    }

    /// Adds the font `/U`, whose two-byte codes are Unicode and whose glyphs are one em wide.
    pub(super) fn unicode_font(&mut self, encoding: &str) {
        let ranges: String = (0..=255)
            .map(|high| format!("<{high:02x}00> <{high:02x}ff> <{high:02x}00>\n"))
            .collect();
        let map =
            self.stream("", format!("begincmap 256 beginbfrange {ranges} endbfrange endcmap"));
        self.fonts += &format!(
            "/U << /Subtype /Type0 /BaseFont /U /Encoding /{encoding} /ToUnicode {map} \
             /DescendantFonts [<< /Subtype /CIDFontType2 /BaseFont /U /W [32 [300]] >>] >>"
        );
    }

    pub(super) fn read(&self) -> Document {
        read_here(&self.bytes(), "", &Options::default())
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        self.write(|_, data| data.to_vec())
    }

    /// Encrypts the streams with the standard handler's revision 2 (ISO 32000-2, 7.6.4).
    pub(super) fn encrypted(mut self, password: &str) -> Vec<u8> {
        let padded: Vec<u8> = password.bytes().chain(*PADDING).take(32).collect();
        let owner = [b'o'; 32];
        let digest = md5::compute([&padded[..], &owner, &(-4_i32).to_le_bytes(), b"id"].concat());
        let key = &digest[..5];
        let (owner, user) = (hex(&owner), hex(&rc4(key, PADDING)));
        let handler =
            self.object(&format!("<< /Filter /Standard /V 1 /R 2 /P -4 /O {owner} /U {user} >>"));
        self.trailer += &format!("/Encrypt {handler} /ID [(id) (id)]");
        self.write(|number, data| {
            let own = md5::compute([key, &number.to_le_bytes()[..3], &[0, 0]].concat());
            rc4(&own[..10], data)
        })
    }

    fn write(&self, seal: impl Fn(usize, &[u8]) -> Vec<u8>) -> Vec<u8> {
        let Self { catalog, trailer, resources, fonts, .. } = self;
        let (kids, count) = (self.pages.join(" "), self.pages.len());
        let fixed: [_; FIXED_OBJECTS] = [
            format!("<< /Type /Catalog /Pages 2 0 R {catalog} >>"),
            format!(
                "<< /Type /Pages /Kids [{kids}] /Count {count} /MediaBox [0 0 600 800] /Resources \
                 << {resources} /Font << {fonts} /F << /Subtype /Type1 /BaseFont /Helvetica \
                 /Encoding /WinAnsiEncoding >> >> >> >>"
            ),
        ]
        .map(|body| (body, None));

        let mut file = b"%PDF-1.7\n".to_vec();
        let size = FIXED_OBJECTS + self.objects.len() + 1;
        let mut index = format!("xref\n0 {size}\n0000000000 65535 f \n");
        for (number, (body, data)) in (1..).zip(fixed.iter().chain(&self.objects)) {
            index += &format!("{:010} 00000 n \n", file.len());
            file.extend(format!("{number} 0 obj\n{body}\n").bytes());
            if let Some(data) = data {
                file.extend([b"stream\n", &seal(number, data)[..], b"\nendstream\n"].concat());
            }
            file.extend(b"endobj\n");
        }
        let end = format!(
            "trailer\n<< /Size {size} /Root 1 0 R {trailer} >>\nstartxref\n{}\n%%EOF\n",
            file.len()
        );
        [file, index.into(), end.into()].concat()
    }
}

/// Draws 10-point text.
pub(super) fn at(x: i32, y: i32, text: &str) -> String {
    format!("BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n")
}

/// Draws each line beneath the last.
pub(super) fn column(x: i32, top: i32, lines: &[&str]) -> String {
    (0..).zip(lines).map(|(row, line)| at(x, top - 12 * row, line)).collect()
}

/// Draws in the font of [`Pdf::unicode_font`].
pub(super) fn unicode_at(x: i32, y: i32, text: &str) -> String {
    let codes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    format!("BT /U 10 Tf {x} {y} Td {} Tj ET\n", hex(&codes))
}

/// A picture over the whole page, black in its top left quarter and white elsewhere.
pub(super) const SCAN: &str =
    "q 600 0 0 800 0 0 cm BI /W 2 /H 2 /CS /G /BPC 8 /F /AHx ID 00ffffff> EI Q\n";

fn hex(bytes: &[u8]) -> String {
    format!("<{}>", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn rc4(key: &[u8], data: &[u8]) -> Vec<u8> {
    let mut state: Vec<usize> = (0..256).collect();
    let mut j = 0;
    for i in 0..256 {
        j = (j + state[i] + usize::from(key[i % key.len()])) % 256;
        state.swap(i, j);
    }
    j = 0;
    let crypt = |(count, byte): (usize, &u8)| {
        let i = count % 256;
        j = (j + state[i]) % 256;
        state.swap(i, j);
        byte ^ state[(state[i] + state[j]) % 256] as u8
    };
    (1..).zip(data).map(crypt).collect()
}

/// The catalogue and the page tree.
const FIXED_OBJECTS: usize = 2;
const PADDING: &[u8; 32] = b"\x28\xbf\x4e\x5e\x4e\x75\x8a\x41\x64\x00\x4e\x56\xff\xfa\x01\x08\
    \x2e\x2e\x00\xb6\xd0\x68\x3e\x80\x2f\x0c\xa9\xfe\x64\x53\x69\x7a";
