//! Budgets, cursors and the cache.

use postroom_read::tokens;
use postroom_testkit::{Message, Proxy, Stack};
use serde_json::json;

use super::samples::{self, SCAN, pdf, words};
use super::{READ, deliver};
use crate::host::{Host, assert_holds, handles, postroom, two_users};
use crate::raw_host::{RawHost, Revision};

#[tokio::test]
async fn files_share_the_budget_and_no_line_is_lost_or_repeated() {
    let (host, alice, _) = two_users().await;
    let mut random = fastrand::Rng::with_seed(4);
    let line = |file, line| format!("warning: line {file}/{line} of the text\n");
    let lengths: Vec<_> = (0..15).map(|_| random.choice([1, 30, 700]).unwrap()).collect();
    let text = |(file, &length)| (0..length).map(|n| line(file, n)).collect::<String>().into();
    let files: Vec<_> = lengths.iter().enumerate().map(|file| ("a.txt", text(file))).collect();
    let refs = deliver(&host, &alice, &files).await;

    let pages = host.pages(READ, json!({ "refs": refs })).await;
    assert_eq!(handles(&pages[0], "fref_"), refs[..12]);
    for page in &pages {
        assert!(tokens::estimate(page) <= tokens::BUDGET && !page.contains("\nwarning:"));
    }
    let all = pages.concat();
    for (file, length) in lengths.into_iter().enumerate() {
        let prefix = format!("> warning: line {file}/");
        let seen =
            all.lines().filter(|line| line.starts_with(&prefix)).map(|own| format!("{own}\n"));
        assert!(seen.eq((0..length).map(|n| format!("> {}", line(file, n)))), "file {file}");
    }
}

#[tokio::test]
async fn every_page_fits_its_host_and_a_roomy_host_gets_fewer() {
    let (reader, alice, _) = two_users().await;
    let texts = ["the same old words over and over\n".repeat(3000), "a\n".repeat(9000)];
    let mut page_counts = Vec::new();
    for text in &texts {
        let file = reader.file_ref(&alice, "a.txt", text.as_bytes()).await;
        let (id, _) = reader.receive(&alice, Message::new("Long").text(text)).await;
        for (name, most_bytes, most_lines) in [
            ("copilot-cli", 20 << 10, usize::MAX),
            ("opencode", 50 << 10, 2000),
            ("claude-code", 50_000, usize::MAX),
        ] {
            let mut host = RawHost::start(&alice, Revision::Old, name, &[]).await;
            for (tool, mut arguments) in [
                (READ, json!({ "refs": [file] })),
                ("read_email", json!({ "ids": [id] })),
                ("read_thread", json!({ "id": id })),
            ] {
                let mut pages = Vec::new();
                loop {
                    let page = host.call(tool, &arguments).await;
                    assert!(
                        page.len() <= most_bytes && page.lines().count() <= most_lines,
                        "{name} {tool}"
                    );
                    pages.push(page.clone());
                    let Some((_, cursor)) = page.rsplit_once("\ncursor: ") else { break };
                    arguments = json!({ "cursor": cursor });
                }
                let line = text.lines().next().unwrap();
                let seen = pages.iter().flat_map(|page| page.lines()).filter(|own| *own == line);
                assert_eq!(seen.count(), text.lines().count(), "{name} {tool}");
                page_counts.extend((tool == READ).then_some(pages.len()));
            }
        }
    }
    assert!(page_counts[2] < page_counts[0] && page_counts[5] < page_counts[4], "{page_counts:?}");
}

#[tokio::test]
async fn a_long_list_of_inner_files_goes_on_by_cursor() {
    let (host, alice, _) = two_users().await;
    let files: Vec<_> = (0..500).map(|n| (format!("{n}.txt"), format!("number {n}"))).collect();
    let archive = host.file_ref(&alice, "many.zip", &samples::zip(&files, None)).await;
    let pages = host.pages(READ, json!({ "refs": [archive] })).await;
    assert!(pages.len() > 1 && pages.iter().all(|page| tokens::estimate(page) <= tokens::BUDGET));
    assert_eq!(pages.concat().matches("\nfile: ").count(), 500);

    let last = super::inner(pages.last().unwrap(), "499.txt");
    assert_holds(&host.call(READ, json!({ "refs": [last] })).await, &["number 499"]);
}

#[tokio::test]
async fn scanned_pages_come_a_few_at_a_time_from_one_download() {
    let (stack, alice) = (Stack::dovecot(), Stack::dovecot().user());
    let proxy = Proxy::new(stack.imaps());
    let settings = alice.env_via(proxy.endpoint(), stack.smtps());
    let start = async || Host::start(postroom(&settings).arg("mcp")).await;
    let host = start().await;
    let file = host.file_ref(&alice, "scan.pdf", &pdf(&[SCAN; 5])).await;

    let first = host.result(READ, json!({ "refs": [file] })).await;
    let cursor = first.content[0].as_text().unwrap().text.rsplit(' ').next().unwrap();
    proxy.reset();
    let second = host.result(READ, json!({ "cursor": cursor })).await;
    assert_eq!((first.content.len(), second.content.len()), (1 + 3, 1 + 2));
    assert_holds(&second.content[0].as_text().unwrap().text, &["[page 5]\n[picture 2]"]);
    assert_eq!(proxy.traffic().round_trips, 0);

    // Another process has no cache, and reads the file again.
    let again = start().await.result(READ, json!({ "cursor": cursor })).await;
    assert!(again.content[1..] == second.content[1..], "{:?}", again.content[0]);
}

#[tokio::test]
async fn pages_are_chosen_as_text_or_as_pictures() {
    let (host, alice, bob) = two_users().await;
    let file = host.file_ref(&alice, "a.pdf", &pdf(&["One", "Two", "Three"].map(words))).await;
    let text = host.call(READ, json!({ "refs": [file], "pages": "2-9" })).await;
    assert_holds(&text, &["PDF, 3 pages", ")\n[page 2]\nTwo\n[page 3]\nThree\n</"]);
    let drawn = host.result(READ, json!({ "refs": [file], "pages": 3, "asImage": true })).await;
    assert_eq!(drawn.content.len(), 2);

    for (pages, cause) in [("4", "only 3 pages"), ("0", "counted from 1")] {
        assert_holds(
            &host.refusal(READ, json!({ "refs": [file], "pages": pages })).await,
            &[cause],
        );
    }
    assert!(!Host::of(&bob).await.refusal(READ, json!({ "refs": [file] })).await.contains("Two"));
}
