use postroom_files::*;
use serde_json::{Value, json};

/// Every reference is one file, and every upload two.
struct Application;

#[async_trait]
impl HostCheck for Application {
    async fn permit(&self, _: &str) -> Result<(), String> {
        Err("no host".to_owned())
    }
}

#[async_trait]
impl References for Application {
    async fn file(&self, _: &Handle) -> Result<VerifiedFile, String> {
        Ok(Spool::from_bytes(b"kept", "kept.txt", None).await.unwrap())
    }

    async fn upload(&self, id: &Handle) -> Result<Vec<VerifiedFile>, String> {
        Ok(vec![self.file(id).await?; 2])
    }
}

async fn resolve(items: Value) -> Result<Vec<Resolved>, String> {
    let items: Vec<Attachment> = serde_json::from_value(items).map_err(|e| e.to_string())?;
    let resolver = Resolver { max_bytes: 99, fetcher: None, folders: AllowedFolders::default() };
    Ok(resolver.resolve(&items, &Application).await.map_err(|error| error.to_string())?.concat())
}

#[tokio::test]
async fn sources_resolve_in_order() {
    let resolved = resolve(json!([
        { "fileRef": Handle::random(HandleKind::File), "url": "", "filename": "a/b.txt", "sizeBytes": 4 },
        { "uploadId": Handle::random(HandleKind::Upload) },
        { "text": "é", "filename": "c.csv", "inline": true },
        { "content": "aGVs\nbG8=", "filename": "d.bin" },
        { "content": "data:text/plain;base64,aGVsbG8=", "filename": "e", "sha256": Sha256::of("hello") },
    ]));
    let resolved = resolved.await.unwrap();
    let names: Vec<_> = resolved.iter().map(|one| one.file.name()).collect();
    assert_eq!(names, ["b.txt", "kept.txt", "kept.txt", "c.csv", "d.bin", "e"]);
    assert_eq!(resolved[3].file.media_type().as_str(), "text/csv; charset=utf-8");
    assert_eq!(
        (resolved[3].inline, resolved[4].proof, resolved[5].proof),
        (true, Proof::None, Proof::Whole)
    );
}

#[tokio::test]
async fn a_bad_item_is_named_with_its_cause() {
    let (file, upload) = (Handle::random(HandleKind::File), Handle::random(HandleKind::Upload));
    let digests = format!("{}, not the stated {}", Sha256::of("kept"), Sha256::of(""));
    for (item, cause) in [
        (json!({ "filename": "a" }), "this item has 0"),
        (json!({ "fileRef": file, "text": "a" }), "this item has 2"),
        (json!({ "fileRef": "fref_123456" }), "mistyped"),
        (json!({ "fileRef": file, "sha256": Sha256::of("") }), &digests),
        (json!({ "fileRef": file, "sizeBytes": 5 }), "4 bytes, not the stated 5"),
        (json!({ "fileRef": file, "contentType": "a\r\nb" }), "contentType"),
        (json!({ "uploadId": upload, "filename": "a" }), "has 2 files"),
        (json!({ "url": "file:///a" }), "only https"),
        (json!({ "path": "a.txt" }), "`allow_dirs`"),
        (json!({ "text": "a" }), "need a filename"),
        (json!({ "text": "iVBOR", "filename": "a.png" }), "binary format"),
        (json!({ "content": "aGVsbG8", "filename": "a" }), "not valid base64"),
        (json!({ "content": "aGVsbG8=", "filename": "a.png" }), "damaged"),
        (json!({ "content": "AAAA".repeat(17_067), "filename": "a" }), "ceiling is 50 KB"),
    ] {
        let error = resolve(json!([{ "fileRef": file }, item])).await.unwrap_err();
        assert!(error.starts_with("attachments[1]: ") && error.contains(cause), "{error}");
    }
    assert!(resolve(json!([{ "file": "a" }])).await.unwrap_err().contains("unknown field"));
}

#[tokio::test]
async fn text_never_passes_for_a_binary_format() {
    let text = |name, stated| {
        resolve(json!([{ "text": "# Letter", "filename": name, "contentType": stated }]))
    };
    let names =
        "a.pdf A.PDF. a.doc a.xls a.odt a.pages a.heic a.tiff a.tar.gz a.7z a.mp3 a.mov a.exe";
    let types = ["application/pdf", "image/bmp", "audio/mpeg", "video/mp4", "application/gzip"];
    let by_name = names.split(' ').flat_map(|name| [(name, ""), (name, "text/plain")]);
    for (name, stated) in by_name.chain(types.map(|stated| ("a.txt", stated))) {
        let error = text(name, stated).await.unwrap_err();
        assert!(error.contains("binary format") && error.contains(".txt"), "{name} {stated}");
    }
    for name in "a.svg a.rtf a.ics a.json a.eml a.m3u a.dot a.key go.mod Makefile".split(' ') {
        assert!(text(name, "").await.is_ok(), "{name}");
    }
    assert!(text("a.csv", "application/vnd.ms-excel").await.is_ok());
    assert!(text("a.svg", "image/svg+xml").await.is_ok());
    assert_eq!(text("main.ts", "").await.unwrap()[0].file.media_type().as_str(), "text/plain");
}

#[tokio::test]
async fn a_slash_in_a_name_loses_no_word_of_it() {
    for (typed, name) in [
        ("Invoice 03/2026.txt", "Invoice 03-2026.txt"),
        ("Q1/Q2.txt", "Q1-Q2.txt"),
        ("/home/a b/2026/c.txt", "c.txt"),
    ] {
        let resolved = resolve(json!([{ "text": "a", "filename": typed }])).await.unwrap();
        assert_eq!(resolved[0].file.name(), name);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn paths_stay_inside_and_saves_never_overwrite() {
    let top = tempfile::tempdir().unwrap();
    let inside = top.path().join("in");
    std::fs::create_dir_all(inside.join(".keys")).unwrap();
    for file in ["in/a.txt", "in/.keys/key", "inner.txt"] {
        std::fs::write(top.path().join(file), file).unwrap();
    }
    for (link, target) in [("out", ".."), ("plain", ".keys/key"), ("a (2).txt", "../new")] {
        std::os::unix::fs::symlink(target, inside.join(link)).unwrap();
    }
    let folders = AllowedFolders::new([inside.clone()]);
    for (path, cause) in [
        ("../inner.txt", "outside"),
        ("../absent.txt", "outside"),
        ("absent/../../inner.txt", "outside"),
        ("out/inner.txt", "outside"),
        (".keys/key", "hidden"),
        ("plain", "hidden"),
        ("", "not a regular file"),
        ("absent.txt", "No such file"),
    ] {
        let error = folders.open(path, 99).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{path}: {error}");
    }
    assert!(folders.open("a.txt", 7).await.is_err());

    let file = folders.open(inside.join("a.txt").to_str().unwrap(), 8).await.unwrap();
    assert!(folders.save(&file, None).await.unwrap().ends_with("in/a (3).txt"));
    assert_eq!(
        std::fs::read(folders.save(&file, Some("x/y")).await.unwrap()).unwrap(),
        b"in/a.txt"
    );
    for directory in ["out/new", ".git", "x/../../new"] {
        assert!(folders.save(&file, Some(directory)).await.is_err(), "{directory}");
    }
    assert!(!top.path().join("new").exists());
}
