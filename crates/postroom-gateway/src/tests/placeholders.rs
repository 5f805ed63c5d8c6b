//! Files leave a result, and come back with the document that held them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Bench, base64, noise};
use crate::incoming::PARK_FROM;
use crate::memory_host::MemoryHost;

impl Bench {
    async fn read(&self, document: &str) -> String {
        let block = json!({ "type": "text", "text": document });
        let structured = json!({ "content": document });
        let result =
            self.result(json!({ "content": [block], "structuredContent": structured })).await;
        assert_eq!(result["content"][0]["text"], result["structuredContent"]["content"]);
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    async fn write(&self, document: &str) -> Result<String, String> {
        let sent = self.call("write_file", json!({ "path": "a", "content": document })).await?;
        Ok(sent["content"].as_str().unwrap().to_owned())
    }
}

#[tokio::test]
async fn any_document_comes_back_with_only_its_word_changed() {
    for seed in 0..150 {
        let (bench, mut random) = (Bench::new(MemoryHost::default()), Rng::with_seed(seed));
        let length = if seed % 50 == 0 { PARK_FROM + random.usize(..3) } else { 800 };
        let mut writer = Writer { random, length };
        let document = if seed % 4 == 0 { writer.lines() } else { writer.json(3) };

        let seen = bench.read(&document).await;
        assert!(seen.contains("[[base64 fref_"), "{seed}");
        assert!(!crate::incoming::has_run(&seen, 60), "{seed}: {seen}");
        let written = bench.write(&seen.replace("old word", "new\u{a0}word")).await.unwrap();
        assert!(written == document.replace("old word", "new\u{a0}word"), "{seed}");
    }
}

#[tokio::test]
async fn a_placeholder_that_cannot_turn_back_stops_the_write() {
    let bench = Bench::new(MemoryHost { room: Some(2), ..MemoryHost::default() });
    let mut random = Rng::with_seed(1);
    let mut file = || base64(&noise(&mut random, 900));
    let seen = bench.read(&format!("{}\nmy words\n{}\n", file(), file())).await;
    let (first, _) = seen.split_once('\n').unwrap();
    let (head, _) = first.split_once(" Copied").unwrap();
    for damaged in [
        seen.replacen("]]", "", 1),
        seen.replacen(first, head, 1),
        seen.replacen("kept for an hour", "…", 1),
        json!({ first: 1 }).to_string(),
    ] {
        assert!(bench.write(&damaged).await.unwrap_err().contains("Copy it whole"), "{damaged}");
    }

    let unkept = bench.read(&file()).await;
    assert!(unkept.contains("no room"));
    assert!(bench.write(&unkept).await.unwrap_err().contains("could not be kept"));
    bench.host.files.lock().unwrap().clear();
    assert!(bench.write(&seen).await.unwrap_err().contains("expired"));

    let about = "It reads `[[base64 fref_… ]]`, or [[base64 is long]].";
    assert_eq!(bench.write(about).await.unwrap(), about);
}

#[tokio::test]
async fn a_placeholder_that_is_moved_gives_the_same_bytes() {
    let (bench, file) =
        (Bench::new(MemoryHost::default()), base64(&noise(&mut Rng::with_seed(2), 900)));
    let record = format!(r#"{{"name":"a.bin","data":"{}"}}"#, file.replace('/', r"\/"));
    let seen: Value = serde_json::from_str(&bench.read(&record).await).unwrap();
    let placeholder = seen["data"].as_str().unwrap();
    assert_eq!(bench.write(placeholder).await.unwrap(), file);
    assert_eq!(
        bench.call("update_customer", json!({ "logo_base64": placeholder })).await.unwrap(),
        json!({ "logo_base64": file, "filename": "a.bin" })
    );
}

#[tokio::test]
async fn a_picture_stays_and_gets_a_reference_beside_it() {
    let (bench, data) =
        (Bench::new(MemoryHost::default()), base64(&noise(&mut Rng::with_seed(3), 2 * PARK_FROM)));
    let image = json!({ "type": "image", "mimeType": "image/jpeg", "data": data });
    let structured = json!({ "content": [image] });
    let result = bench.result(json!({ "content": [image], "structuredContent": structured })).await;
    assert!(result["content"][0] == image && result["structuredContent"] == structured);
    let (reference, _) = result["content"][1]["text"].as_str().unwrap().split_once(' ').unwrap();
    let sent = bench.call("update_customer", json!({ "logo_base64": reference })).await.unwrap();
    assert!(sent["logo_base64"] == data);
}

/// Writes documents as programs do: each with its own spacing, escapes and line widths.
struct Writer {
    random: Rng,
    /// The least size of a file.
    length: usize,
}

impl Writer {
    /// An object that holds a file. A string in it may be JSON again, to `levels` levels in all.
    fn json(&mut self, levels: usize) -> String {
        let mut values = vec![self.file_string(), r#""an old word""#.to_owned()];
        for _ in 0..self.random.usize(..4) {
            values.push(match self.random.usize(..5) {
                0 if levels > 1 => {
                    let inner = self.json(levels - 1);
                    self.string(&inner)
                }
                1 => format!("[{}{},1e+2]", self.space(), self.file_string()),
                2 => {
                    let lines = self.lines();
                    self.string(&lines)
                }
                _ => self.pick(&["1.10", "123456789012345678901234567890", r#""\ud83d \u00e9""#]),
            });
        }
        self.random.shuffle(&mut values);
        let members = values.into_iter().map(|value| {
            let key = self.pick(&["z", "a", "image/png", r"\u0062"]);
            format!("{}\"{key}\"{}:{}{value}", self.space(), self.space(), self.space())
        });
        let members = members.collect::<Vec<_>>().join(",");
        format!("{}{{{members}{}}}{}", self.space(), self.space(), self.space())
    }

    /// Text with a file on a line of its own.
    fn lines(&mut self) -> String {
        let end = self.pick(&["\n", "\r\n"]);
        format!("Grüße 😀 \"an old word\" \\{end}{}{}{end}End", self.pick(&["", "  "]), self.file())
    }

    fn file_string(&mut self) -> String {
        let (file, width) = (self.file(), self.random.choice([64, 76, usize::MAX]).unwrap());
        let lines: Vec<_> = file.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
        let start = self.pick(&["", "", "data:image/png;base64,"]);
        let text = start + &lines.join(&self.pick(&["\n", "\r\n"])) + &self.pick(&["", "\n"]);
        self.string(&text)
    }

    fn file(&mut self) -> String {
        let length = self.length + self.random.usize(..300);
        base64(&noise(&mut self.random, length))
    }

    /// With the escapes of serde, of PHP, or of .NET.
    fn string(&mut self, text: &str) -> String {
        let plain = Value::from(text).to_string();
        match self.random.usize(..4) {
            0 => plain.replace('/', r"\/"),
            1 => plain.replace('+', r"\u002B").replace('😀', r"\uD83D\uDE00"),
            _ => plain,
        }
    }

    fn space(&mut self) -> String {
        self.pick(&["", " ", "\n  ", "\r\n\t"])
    }

    fn pick(&mut self, choices: &[&str]) -> String {
        (*self.random.choice(choices).unwrap()).to_owned()
    }
}
