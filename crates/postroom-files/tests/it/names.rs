use postroom_files::{HumanSize, MediaType, harmless_name};

#[test]
fn names_become_harmless() {
    for (given, harmless) in [
        ("Rechnung Müller (2).pdf", "Rechnung Müller (2).pdf"),
        ("..", "file"),
        ("", "file"),
        ("a/b", "b"),
        (r"C:\Users\me\a.txt", "a.txt"),
        ("a\r\nBcc: x.txt", "a Bcc_ x.txt"),
        ("photo\u{202e}gnp.exe", "photognp.exe"),
        (".bashrc", "bashrc"),
        ("nul.tar.gz", "_nul.tar.gz"),
        ("COM1", "_COM1"),
        ("common.txt", "common.txt"),
        ("a.txt. ", "a.txt"),
    ] {
        assert_eq!(harmless_name(given), harmless);
    }
    let long = harmless_name(&format!("{}.pdf", "请".repeat(200)));
    assert!(long.len() <= 246 && long.ends_with("请.pdf"));
}

#[test]
fn a_harmless_name_stays_as_it_is() {
    let pieces = [".", " ", "/", "\\", "\n", "\0", "con", "é", "\u{202e}", ":", &"x".repeat(120)];
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        let given: String = (0..rng.usize(..9)).map(|_| rng.choice(pieces).unwrap()).collect();
        let name = harmless_name(&given);
        assert!(!name.starts_with('.') && !name.contains(['/', '\\', '\n', '\0']), "{name:?}");
        assert_eq!(harmless_name(&name), name);
    }
}

#[test]
fn types_follow_the_best_evidence() {
    let cases: [(&str, Option<&str>, &[u8], &str); 9] = [
        ("a.txt", Some("text/plain"), b"%PDF-1.7\n", "application/pdf"),
        ("a.txt", None, b"PDF files start with %PDF-1.7", "text/plain"),
        ("a.CSV", None, b"BMW,3\n", "text/csv"),
        ("a.csv", Some("application/octet-stream"), b"a,b", "text/csv"),
        ("a", Some("Text/CSV; name=x; charset=\"latin1\""), b"a,b", "text/csv; charset=latin1"),
        ("a.csv", Some("text/plain\r\nBcc: x"), b"a,b", "text/csv"),
        ("a.csv", Some("multipart/mixed"), b"a,b", "text/csv"),
        ("README", None, b"hello", "text/plain"),
        ("blob", None, b"\x07\0\xff", "application/octet-stream"),
    ];
    for (name, declared, start, expected) in cases {
        assert_eq!(MediaType::detect(name, declared, start).as_str(), expected);
    }
}

#[test]
fn sizes_round_into_the_next_unit() {
    for (bytes, text) in
        [(0, "0 B"), (1024, "1 KB"), ((1 << 20) - 1, "1.0 MB"), (1 << 30, "1.0 GB")]
    {
        assert_eq!(HumanSize(bytes).to_string(), text);
    }
}
