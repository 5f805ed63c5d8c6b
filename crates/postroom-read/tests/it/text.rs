//! Text, web pages, cards and mail files.

use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
use postroom_read::{Document, Error, Options, read_here};

fn read(bytes: impl AsRef<[u8]>, name: &str) -> Document {
    read_here(bytes.as_ref(), name, &Options::default())
}

#[test]
fn text_reads_the_same_in_any_charset() {
    for (encoding, text) in [
        (WINDOWS_1252, "Grüße aus Köln, die Rechnung über 20 € ist fällig."),
        (WINDOWS_1251, "Здравствуйте, счёт за январь во вложении."),
        (SHIFT_JIS, "請求書を添付しました。よろしくお願いします。"),
    ] {
        let wide: Vec<_> =
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &encoding.encode(text).0, &wide] {
            assert_eq!(read(bytes, "note").text(), text);
        }
    }
    assert_eq!(read(b"<meta charset=koi8-r><p>\xe4\xc1", "page").text(), "Да\n");
}

#[test]
fn formats_are_told_by_content() {
    for (content, name, format) in [
        ("<!DOCTYPE html><p>a", "a.txt", "web page"),
        ("<table><tr><td>1", "export.xls", "web page"),
        ("<?xml version='1.0'?><table><td/></table>", "a", "XML"),
        ("{\"Received\": 1}", "a.json", "JSON"),
        ("From: Ann\nTo: Ben\nRe: lunch\n\nAt noon?", "memo.txt", "text"),
        ("From: a@b.example\nMessage-ID: <1@b>\n\nHi", "a.txt", "mail message"),
        (
            "From a\nMessage-ID: <1@b>\n\nHi\n\nFrom b\nSubject: two\n\nHo\n",
            "a",
            "mbox of messages",
        ),
        ("A short text with a stray\0 in it", "a", "text"),
        ("0\u{80} is text", "a", "text"),
    ] {
        assert_eq!(read(content, name).format, format, "{content}");
    }
    assert_eq!(read([0, 1, 2, 3, 0, 0], "a.bin").error, Some(Error::Unrecognised));
}

#[test]
fn a_calendar_is_unfolded_and_its_files_are_taken_out() {
    let calendar = b"BEGIN:VCALENDAR\r\nBEGIN:VTIMEZONE\r\nTZID:Europe/Berlin\r\nEND:VTIMEZONE\r\n\
        SUMMARY:Gr\xc3\r\n \xbc\xc3\x9fe\\, all\\nof you\r\n\
        ATTACH;ENCODING=BASE64;X-FILENAME=\"a:b.txt\":aGVs\r\n bG8=\r\nEND:VCALENDAR\r\n";
    let document = read(calendar, "invite");
    assert_eq!(
        document.text(),
        "BEGIN:VCALENDAR\nSUMMARY:Grüße, all\n  of you\nATTACH:(the file a:b.txt)\nEND:VCALENDAR\n"
    );
    assert_eq!((document.files[0].name.as_str(), document.files[0].size), ("a:b.txt", 5));
}

#[test]
fn an_old_vcard_is_decoded() {
    let card = "BEGIN:VCARD\nFN;CHARSET=ISO-8859-1;ENCODING=QUOTED-PRINTABLE:J=FCrgen M=\n=FCller\n\
        PHOTO:data:image/png;base64,aGk=\nEND:VCARD";
    let text = "BEGIN:VCARD\nFN:Jürgen Müller\nPHOTO:(the file photo.png)\nEND:VCARD\n";
    assert_eq!(read(card, "a.vcf").text(), text);
}

#[test]
fn a_message_shows_its_html_and_scans_its_plain_form() {
    let mail = "From: =?utf-8?q?J=C3=BC?= <j@a.example>\nContent-Type: multipart/alternative; boundary=b\n\n\
        --b\n\nView this in HTML\n--b\nContent-Type: text/html\n\n<b>Hello</b>\n--b--\n";
    let document = read(mail, "a.eml");
    assert_eq!(document.text(), "From: Jü <j@a.example>\n\nHello\n");
    assert!(document.unshown.contains("View this in HTML") && document.files.is_empty());
}

#[test]
fn damaged_containers_and_cards_never_panic() {
    let starts: [&[u8]; 5] = [
        b"\x78\x9f\x3e\x22\0\0\x01\x03\x90\x06\0\x20\0\0\0",
        b"\x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02\xa0\x80\x30\x80\x02\x01\x01",
        b"\x1f\x8b\x08",
        b"BEGIN:VCARD\nA;QUOTED-PRINTABLE:",
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for start in starts.iter().cycle().take(2000) {
        let alphabet = b"\0\0\x01\x02\x04\x1f\x24\x30\x80\xa0\xff\n=:;-b ";
        let rest: Vec<_> =
            (0..random.usize(..80)).filter_map(|_| random.choice(*alphabet)).collect();
        let document = read([start, &rest[..]].concat(), "a");
        assert!(document.error.is_some() || !document.format.is_empty());
    }
}

#[test]
fn raw_headers_of_a_mail_file_are_read_in_their_own_charset() {
    let heading = "From: Jörg Müller <j@example.test>\nSubject: Grüße aus Köln\n\n";
    let mail = format!("{heading}Hi");
    assert_eq!(read(WINDOWS_1252.encode(&mail).0, "a.eml").text(), mail + "\n");
}
