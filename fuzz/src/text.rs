//! A stranger's text on its way to a model.

use postroom_read::{Findings, Pages, fence, one_line, tokens};

use crate::STRANGER;

/// Findings never quote a page, and text that is escaped comes out with all of its letters.
pub(crate) fn html(html: &str) {
    let mut findings = Findings::default();
    let shown = findings.html("the body", html);
    assert!(!shown.contains(|c: char| c.is_control() && !"\t\n".contains(c)));
    assert!(!findings.lines().contains(STRANGER));

    let escaped = html.replace('&', "&amp;").replace('<', "&lt;");
    let letters = |text: &str| text.replace(|c: char| !c.is_ascii_graphic(), "");
    assert_eq!(letters(&Findings::default().html("the body", &escaped)), letters(html));
}

/// Whatever a style sheet or attribute says, text is shown or its absence is reported.
pub(crate) fn css(css: &str) {
    let css = css.replace(['<', '"'], "'");
    let body = format!("<div class='a b' id=c><p class=d style=\"{css}\"><b>{STRANGER}</b>");
    let mut findings = Findings::default();
    let shown = findings.html("the body", &format!("<style>{css}</style>{body}"));
    assert_ne!(shown.contains(STRANGER), findings.lines().contains("note: hidden text"));
}

/// Nothing closes a fence from inside or passes for postroom's words, and one pass removes all
/// that is hidden.
pub(crate) fn fenced(text: &str) {
    let fenced = fence(text);
    let is_break =
        |c| matches!(c, '\n'..='\r' | '\u{1c}'..='\u{1e}' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut lines = fenced.split_terminator(is_break);
    let (opening, closing) = (lines.next().unwrap(), lines.next_back().unwrap());
    assert_eq!(opening, closing.replace('/', ""));
    assert_eq!(fenced.matches(closing).count(), 1);
    for line in lines.map(|line| line.trim_start().to_lowercase()) {
        let reserved = ["warning:", "cursor:", "<untrusted", "</untrusted"];
        assert!(!reserved.iter().any(|start| line.starts_with(start)));
    }

    let line = one_line(text, 20);
    assert!(line.chars().count() <= 20 && !line.contains(is_break));
    let (first, rest) = tokens::cut(text, 10);
    assert!(first.len() + rest.len() == text.len() && first.is_empty() == text.is_empty());

    let (mut findings, mut again) = (Findings::default(), Findings::default());
    let visible = findings.plain("the body", text);
    assert!(!findings.lines().contains(STRANGER));
    assert!(findings.contacts().addresses.iter().all(|address| address.contains('@')));
    again.plain("the body", &visible);
    assert!(!again.lines().contains("note: hidden text"));
}

/// A choice never holds page 0, and two choices with a comma between them hold the pages of both.
pub(crate) fn pages(text: &str) {
    let Ok(pages) = text.parse::<Pages>() else { return };
    assert!(!pages.contains(0));
    if let Some((first, rest)) = text.split_once(',') {
        let halves = [first, rest].map(|half| half.parse::<Pages>().unwrap());
        for page in (1..20).chain([u32::MAX]) {
            assert_eq!(pages.contains(page), halves.iter().any(|half| half.contains(page)));
        }
    }
}
