//! The binary formats of Office 97-2003, written record by record.

use postroom_read::Hiding;

use super::files::compound;
use super::{hidden, read};

pub(super) type Streams = Vec<(&'static str, Vec<u8>)>;

fn longs(numbers: &[usize]) -> Vec<u8> {
    numbers.iter().flat_map(|number| (*number as u32).to_le_bytes()).collect()
}

fn shorts(numbers: &[u16]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn put(stream: &mut [u8], offset: usize, bytes: &[u8]) {
    stream[offset..][..bytes.len()].copy_from_slice(bytes);
}

/// A page of formatting for text that starts at 1024, with runs of these lengths and changes.
fn formatting_page(item_size: usize, runs: &[(usize, &[u8])]) -> Vec<u8> {
    let (mut page, mut end) = (vec![0; 512], 1024);
    put(&mut page, 0, &longs(&[end]));
    for (index, (length, changes)) in runs.iter().enumerate() {
        end += length;
        put(&mut page, 4 + 4 * index, &longs(&[end]));
        page[4 + 4 * runs.len() + item_size * index] = (100 + 10 * index) as u8;
        put(&mut page, 200 + 20 * index, changes);
    }
    page[511] = runs.len() as u8;
    page
}

pub(super) fn doc() -> Streams {
    let body =
        b"Caf\xe9\rsecret\x13HYPERLINK \"https://example.com\"\x14Terms\x15\x02\ra\x07b\x07\x07";
    let text = [&body[..], b"\x02Of 2024\r"].concat();
    let (heading, cell, row) =
        ([3, 0, 0, 0x40, 0x26, 0], [3, 0, 0, 0x16, 0x24, 1], [3, 0, 0, 0x17, 0x24, 1]);
    let mut main = vec![0; 2560];
    put(&mut main, 0, &shorts(&[0xa5ec, 193]));
    put(&mut main, 0x4c, &longs(&[body.len(), 9]));
    put(&mut main, 1024, &text);
    put(&mut main, 1536, &formatting_page(1, &[(5, &[]), (6, &[3, 0x3c, 0x08, 1])]));
    put(
        &mut main,
        2048,
        &formatting_page(13, &[(5, &heading), (body.len() - 10, &[]), (4, &cell), (1, &row)]),
    );

    let pieces =
        [&[2][..], &longs(&[16, 0, text.len()]), &[0, 0], &longs(&[1 << 30 | 2048]), &[0, 0]]
            .concat();
    let reference = [longs(&[body.len() - 7, text.len()]), shorts(&[1])].concat();
    let mut table = Vec::new();
    for (index, structure) in [
        (2, reference),
        (3, longs(&[0, 9])),
        (12, longs(&[0, 0, 3])),
        (13, longs(&[0, 0, 4])),
        (33, pieces),
    ] {
        put(&mut main, 0x9a + 8 * index, &longs(&[table.len(), structure.len()]));
        table.extend(structure);
    }
    vec![("WordDocument", main), ("0Table", table)]
}

#[test]
fn doc_reads_like_a_docx() {
    let document = read(&compound(&doc()));
    assert_eq!(
        document.text(),
        "# Café\n[Terms](https://example.com)[^1]\n[^1]: Of 2024\n\na | b\n\n"
    );
    assert_eq!(hidden(&document), [(Hiding::Invisible, "secret")]);
}

/// A hidden sheet that ends in the formula `B1*2`, with this stored result.
pub(super) fn xls(result: [u8; 8]) -> Streams {
    let record = |kind, body: &[&[u8]]| {
        [shorts(&[kind, body.concat().len() as u16]), body.concat()].concat()
    };
    let globals = |sheet_offset| {
        [
            record(0x809, &[&shorts(&[0x600, 5])]),
            record(0xe0, &[&[0; 20]]),
            record(0xe0, &[&shorts(&[0, 14]), &[0; 16]]),
            record(0x85, &[&longs(&[sheet_offset]), b"\x01\0\x04\0Data"]),
            // One string, which turns from narrow to wide where it is continued.
            record(0xfc, &[&longs(&[1, 1]), b"\x04\0\0Caf"]),
            record(0x3c, &[b"\x01\xe9\0"]),
            record(0x0a, &[]),
        ]
        .concat()
    };
    let sheet = [
        record(0x809, &[&shorts(&[0x600, 16])]),
        record(0x208, &[&shorts(&[1, 0, 0, 0, 0, 0, 0x20, 0])]),
        record(0xfd, &[&shorts(&[0, 0, 0]), &longs(&[0])]),
        record(0x27e, &[&shorts(&[0, 1, 0]), &longs(&[125 << 2 | 3])]),
        record(0x203, &[&shorts(&[1, 0, 1]), &45352_f64.to_le_bytes()]),
        record(
            0x06,
            &[&shorts(&[1, 1, 0]), &result, &[0; 6], b"\x09\0\x44\0\0\x01\xc0\x1e\x02\0\x05"],
        ),
        record(0x0a, &[]),
    ];
    vec![("Workbook", [globals(globals(0).len()), sheet.concat()].concat())]
}

pub(super) const NO_RESULT: [u8; 8] = [3, 0, 0, 0, 0, 0, 0xff, 0xff];

#[test]
fn xls_shows_stored_results_and_works_out_missing_ones() {
    for (result, expected) in [(9_f64.to_le_bytes(), "9"), (NO_RESULT, "2.5")] {
        let document = read(&compound(&xls(result)));
        assert_eq!(
            document.text(),
            format!("[hidden sheet]\nCafé | 1.25\n[hidden row] 2024-03-01 | {expected}\n")
        );
    }
}

pub(super) fn ppt() -> Streams {
    let numbered = |kind, instance: u16, body: &[Vec<u8>]| {
        [shorts(&[instance << 4, kind]), longs(&[body.concat().len()]), body.concat()].concat()
    };
    let record = |kind, body: &[Vec<u8>]| numbered(kind, 0, body);
    let text =
        |kind, text: &str| [record(3999, &[longs(&[kind])]), record(4008, &[text.into()])].concat();
    let drawing = |boxes: &[Vec<u8>]| {
        let shapes: Vec<_> =
            boxes.chunks(1).map(|own| record(0xf004, &[record(0xf00d, own)])).collect();
        record(1036, &[record(0xf002, &[record(0xf003, &shapes)])])
    };
    let slides = numbered(4080, 0, &[record(1011, &[longs(&[2, 0, 0, 256])]), text(0, "Plan")]);
    let document =
        record(1000, &[slides, numbered(4080, 2, &[record(1011, &[longs(&[3, 0, 0, 300])])])]);
    let shapes = drawing(&[text(1, "One\rTwo"), record(3998, &[longs(&[0])])]);
    let slide = record(1006, &[record(1007, &[longs(&[0, 0, 0, 0, 300])]), shapes]);
    let directory =
        record(6002, &[longs(&[3 << 20 | 1, 0, document.len(), document.len() + slide.len()])]);
    let objects = [document, slide, record(1008, &[drawing(&[text(2, "Pause here")])])].concat();
    let edit = record(4085, &[longs(&[0, 0, 0, objects.len(), 1])]);
    let user = longs(&[0, 0, 0, 0, objects.len() + directory.len()]);
    vec![("Current User", user), ("PowerPoint Document", [objects, directory, edit].concat())]
}

#[test]
fn ppt_gives_title_body_and_notes() {
    assert_eq!(
        read(&compound(&ppt())).text(),
        "# Plan\n- One\n- Two\n[speaker notes: Pause here]\n"
    );
}
