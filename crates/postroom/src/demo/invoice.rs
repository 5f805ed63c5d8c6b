//! The sample's one-page PDF invoice.

use std::io::Write;

/// A PDF of about 50 KB, most of which is its letterhead, as with real invoices.
pub(crate) fn pdf() -> std::io::Result<Vec<u8>> {
    let mut page = String::from("q 595 0 0 70 0 772 cm /Head Do Q\n");
    for (size, x, y, text) in TEXT {
        page += &format!("BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n");
    }
    let shade = |n: usize| {
        [20 + (n % WIDTH / 5) as u8, 70 + (n % WIDTH / 4) as u8, 130 + (n / WIDTH) as u8]
    };
    let letterhead: Vec<_> = (0..WIDTH * HEIGHT).flat_map(shade).collect();
    let picture = format!(
        "/Subtype /Image /Width {WIDTH} /Height {HEIGHT} /ColorSpace /DeviceRGB /BitsPerComponent 8"
    );
    let stream = |entries: &str, bytes: &[u8]| {
        [
            format!("<< {entries} /Length {} >>\nstream\n", bytes.len()).as_bytes(),
            bytes,
            b"\nendstream",
        ]
        .concat()
    };
    let objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>".to_vec(),
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_vec(),
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R \
          /Resources << /Font << /F 5 0 R >> /XObject << /Head 6 0 R >> >> >>"
            .to_vec(),
        stream("", page.as_bytes()),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_vec(),
        stream(&picture, &letterhead),
    ];

    let (mut pdf, mut offsets) = (b"%PDF-1.4\n".to_vec(), String::new());
    for (object, number) in objects.iter().zip(1..) {
        offsets += &format!("{:010} 00000 n \n", pdf.len());
        writeln!(pdf, "{number} 0 obj")?;
        pdf.extend(object.iter().chain(b"\nendobj\n"));
    }
    let (start, count) = (pdf.len(), objects.len() + 1);
    write!(pdf, "xref\n0 {count}\n0000000000 65535 f \n{offsets}")?;
    writeln!(pdf, "trailer\n<< /Size {count} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF")?;
    Ok(pdf)
}

const WIDTH: usize = 360;
const HEIGHT: usize = 46;

/// Type size, position and words.
const TEXT: &[(u8, u16, u16, &str)] = &[
    (22, 60, 720, "Invoice 2041"),
    (11, 60, 695, "Harbour Print Works, 12 Quay Street"),
    (11, 60, 640, "Item"),
    (11, 360, 640, "Quantity"),
    (11, 460, 640, "Amount"),
    (11, 60, 620, "Catalogues, 48 pages"),
    (11, 360, 620, "500"),
    (11, 460, 620, "1,150.00"),
    (11, 60, 600, "Posters, A1"),
    (11, 360, 600, "20"),
    (11, 460, 600, "134.00"),
    (13, 60, 550, "Total due within 30 days: EUR 1,284.00"),
];
