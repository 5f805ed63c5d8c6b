//! The links, commands, options and settings that the pages show.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::project;

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !target.exists()
                || !anchor.is_empty() && !Page::read(&target).anchors.contains(anchor)
            {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_command_and_option_exists() {
    let commands = commands();
    let (mut unknown, mut checked) = (Vec::new(), 0);
    for page in pages() {
        for words in page.code.iter().filter_map(|line| invocation(line)) {
            let named = commands.iter().filter(|(path, _)| words.starts_with(path));
            let (path, help) = named.max_by_key(|(path, _)| path.len()).unwrap();
            let rest = &words[path.len()..];
            let is_word = |word: &&String| word.bytes().all(|byte| byte.is_ascii_lowercase());
            let stray = rest.first().filter(is_word).filter(|_| help.contains("\nCommands:"));
            let options = rest.iter().filter(|word| word.starts_with("--"));
            let missing = options.filter(|option| !words_of(help).contains(option.as_str()));
            let faults = stray.into_iter().chain(missing);
            unknown
                .extend(faults.map(|word| format!("{}: {word} in {words:?}", page.path.display())));
            checked += 1;
        }
    }
    assert!(unknown.is_empty() && checked > 20, "of {checked}: {unknown:#?}");
}

#[test]
fn the_settings_in_the_manual_are_those_in_the_code() {
    let settings = |files: Vec<PathBuf>| {
        let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        let is_setting = |word: &&str| word.starts_with("POSTROOM_") && !word.ends_with('_');
        words_of(&text).into_iter().filter(is_setting).map(String::from).collect::<BTreeSet<_>>()
    };
    let in_code = settings(files_below(&project().join("crates/postroom/src"), "rs"));
    assert_eq!(settings(vec![project().join("docs/setup.md")]), in_code);
}

#[derive(Default)]
struct Page {
    path: PathBuf,
    links: Vec<String>,
    anchors: BTreeSet<String>,
    /// Each code span, and each line of a shell block.
    code: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        let (markdown, mut text) = (fs::read_to_string(path).unwrap(), String::new());
        let mut is_shell = false;
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => drop(page.anchors.insert(anchor(&text))),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) => {
                    is_shell = &*kind == "sh"
                }
                Event::End(TagEnd::CodeBlock) => is_shell = false,
                Event::Text(lines) if is_shell => page.code.extend(lines.lines().map(String::from)),
                Event::Text(words) => text += &words,
                Event::Code(span) => {
                    text += &span;
                    page.code.push(span.into_string());
                }
                _ => {}
            }
        }
        page
    }
}

fn pages() -> Vec<Page> {
    let top = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| project().join(name));
    let docs = files_below(&project().join("docs"), "md");
    top.iter().chain(&docs).map(|path| Page::read(path)).collect()
}

fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let (folders, mut files): (Vec<_>, Vec<_>) = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .partition(|it| it.is_dir());
    files.retain(|file| file.extension().is_some_and(|own| own == extension));
    files.extend(folders.iter().flat_map(|folder| files_below(folder, extension)));
    files
}

/// As GitHub names a heading.
fn anchor(heading: &str) -> String {
    heading
        .to_lowercase()
        .replace(' ', "-")
        .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

/// What `line` gives to postroom, if it runs it.
fn invocation(line: &str) -> Option<Vec<String>> {
    let words = line.split_whitespace().map(|word| word.trim_matches(['[', ']', '(', ')']));
    let mut words = words.skip_while(|word| word.contains('=') || *word == "uvx");
    (words.next()? == "postroom").then_some(())?;
    Some(
        words.take_while(|word| !["--", "#", "|", "&&"].contains(word)).map(String::from).collect(),
    )
}

/// The help of every command and subcommand.
fn commands() -> BTreeMap<Vec<String>, String> {
    let (mut found, mut waiting) = (BTreeMap::new(), vec![Vec::new()]);
    while let Some(path) = waiting.pop() {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_postroom"));
        let help = command.env_clear().args(&path).arg("--help").output().unwrap().stdout;
        let help = String::from_utf8(help).unwrap();
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        let below = |name: &str| [path.clone(), vec![name.to_owned()]].concat();
        waiting.extend(names.filter(|name| *name != "help").map(below));
        found.insert(path, help);
    }
    found
}

fn words_of(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).collect()
}
