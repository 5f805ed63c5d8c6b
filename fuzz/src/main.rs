//! What must hold for any input to postroom's parsers. See `docs/fuzzing.md`.
//!
//! One binary holds every target, so that there is one link, and `FUZZ_TARGET` chooses. Built by
//! cargo-fuzz, it fuzzes. Built plainly, it checks the one input on its standard input.

#![cfg_attr(fuzzing, no_main)]
#![allow(unexpected_cfgs, reason = "cargo-fuzz sets `fuzzing`")]
#![allow(clippy::expect_used, clippy::unwrap_used, reason = "a panic is how a check fails")]

mod calendar;
mod documents;
mod files;
mod mail;
mod text;

use std::sync::LazyLock;

use postroom_gateway::fuzzing as gateway;
use postroom_mail::fuzzing as protocols;
use tokio::runtime::{Builder, Runtime};

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHOSEN(bytes));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes).map(|_| CHOSEN(&bytes))
}

type Check = fn(&[u8]);

/// Each has a folder of its name in `seeds`.
const TARGETS: &[(&str, Check)] = &[
    ("imap", |bytes| wait(protocols::imap_responses(bytes))),
    ("imap-strings", |bytes| wait(protocols::imap_strings(&lossy(bytes)))),
    ("smtp", |bytes| wait(protocols::smtp_replies(bytes))),
    ("mime", protocols::message),
    ("encodings", protocols::transfer_encodings),
    ("letter", |bytes| wait(protocols::letter(fields(&lossy(bytes))))),
    ("addresses", |bytes| mail::addresses(&lossy(bytes))),
    ("query", |bytes| mail::query(&lossy(bytes))),
    ("body", |bytes| mail::body(&lossy(bytes))),
    ("names", |bytes| files::names(&lossy(bytes))),
    ("structure", files::structure),
    ("json", |bytes| gateway::json(&lossy(bytes))),
    ("results", |bytes| drop(wait(gateway::result(&lossy(bytes))))),
    ("events", |bytes| wait(gateway::events(bytes))),
    ("calendar", |bytes| calendar::invitation(&lossy(bytes))),
    ("times", |bytes| calendar::typed(fields(&lossy(bytes)))),
    ("html", |bytes| text::html(&lossy(bytes))),
    ("css", |bytes| text::css(&lossy(bytes))),
    ("fence", |bytes| text::fenced(&lossy(bytes))),
    ("pages", |bytes| text::pages(&lossy(bytes))),
    ("text", documents::read),
    ("csv", |bytes| documents::read_named(bytes, "table.csv")),
    ("rtf", documents::read),
    ("tnef", documents::read),
    ("pdf", documents::read),
    ("doc", documents::compound),
    ("xls", documents::compound),
    ("ppt", documents::compound),
    ("msg", documents::compound),
    ("docx", documents::zipped),
    ("xlsx", documents::zipped),
    ("pptx", documents::zipped),
    ("odf", documents::zipped),
];

static CHOSEN: LazyLock<Check> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|(own, _)| *own == name);
    target.expect("FUZZ_TARGET names a folder in fuzz/seeds").1
});

/// A word that seeds hold and postroom never says, so it shows where a stranger's text has gone.
const STRANGER: &str = "Zq";

fn wait<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.block_on(future)
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Several arguments in one input, with `|` between them.
fn fields<const N: usize>(text: &str) -> [&str; N] {
    let mut fields = text.splitn(N, '|');
    std::array::from_fn(|_| fields.next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    #[test]
    fn every_target_has_seeds_and_holds_for_them() {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds");
        assert_eq!(fs::read_dir(&seeds).unwrap().count(), TARGETS.len());
        for (name, check) in TARGETS {
            for seed in fs::read_dir(seeds.join(name)).unwrap() {
                let path = seed.unwrap().path();
                println!("{}", path.display());
                check(&fs::read(path).unwrap());
            }
        }
    }
}
