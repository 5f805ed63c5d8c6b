//! The token estimate, against counts from the real `o200k_base` tokenizer.

use postroom_read::tokens::{cut, estimate};

fn samples() -> impl Iterator<Item = (usize, &'static str)> {
    let rows = include_str!("../fixtures/o200k-counts.tsv")
        .lines()
        .map(|row| row.split_once('\t').unwrap());
    rows.map(|(count, text)| (count.parse().unwrap(), text))
}

#[test]
fn the_estimate_errs_high_in_every_script() {
    for (count, text) in samples() {
        assert!(
            (count..count * 5 / 2).contains(&estimate(text)),
            "{text}: {} for {count}",
            estimate(text)
        );
    }
}

#[test]
fn cutting_loses_nothing_and_keeps_to_the_budget() {
    let text = samples().map(|(_, text)| text).collect::<Vec<_>>().join("\n");
    for budget in 0..60 {
        let (mut rest, mut joined) = (text.as_str(), String::new());
        while !rest.is_empty() {
            let head;
            (head, rest) = cut(rest, budget);
            assert!(estimate(head) <= budget || head.chars().count() == 1);
            joined += head;
        }
        assert_eq!(joined, text);
    }
}

#[test]
fn a_cut_falls_after_a_line_or_else_a_word() {
    assert!(cut(&"one two three\n".repeat(100), 101).0.ends_with("three\n"));
    assert!(cut(&"harbour ".repeat(100), 50).0.ends_with("harbour "));
}
