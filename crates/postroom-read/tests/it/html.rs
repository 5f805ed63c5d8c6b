//! HTML bodies as compact text.

use std::time::{Duration, Instant};

use postroom_read::{Findings, tokens};

fn read(html: &str) -> (String, String) {
    let mut findings = Findings::default();
    (findings.html("the body", html), findings.lines())
}

#[test]
fn structure_survives_and_markup_does_not() {
    for (html, text) in [
        (
            "<title>T</title><style>p{}</style><script>x()</script><h1>Hi</h1><p>a&amp;b&nbsp; c<br>d",
            "# Hi\n\na&b c\nd",
        ),
        ("<ol start=3><li>a<ul><li>b</ul><li><p>c</ol>", "3. a\n  - b\n\n4. c"),
        (
            "Yes<blockquote>Coming?<blockquote>Party</blockquote></blockquote>Bye",
            "Yes\n> Coming?\n> > Party\nBye",
        ),
        ("<pre>a\n  b</pre>", "a\n  b"),
        ("<s>$20</s> $10, 10<sup>3</sup>, 1<sup>st</sup>", "~~$20~~ $10, 10^3, 1st"),
        ("<p class=MsoNormal>a</p><p class=MsoNormal>b</p>", "a\nb"),
        ("<img alt=Chart><img alt=pixel width=1 height=1>", "[Chart]"),
        ("<noscript><p>Shown in mail</p></noscript>", "Shown in mail"),
    ] {
        assert_eq!(read(html), (text.to_owned(), String::new()), "{html}");
    }
}

#[test]
fn data_tables_keep_their_columns_and_layout_tables_vanish() {
    for (html, text) in [
        (
            "<table><tr><th><th>Q1<th>Q2<tr><td><p>Tea</p><td><td><p>4</p></table>",
            " | Q1 | Q2\nTea | | 4",
        ),
        ("<table border=1><tr><td colspan=2>Sum<td>a<br>b</table>after", "Sum | | a b\nafter"),
        ("<table><tr><td>Total<td>&nbsp;<td>$5<td></table>", "Total | | $5"),
        ("<table role=presentation><tr><td><td>Total<td>&nbsp;<td>$5</table>", "Total | $5"),
        ("<table><tr><td><td><table><tr><td>a<tr><td>b</table><td>c</table>", "a\nb\nc"),
    ] {
        assert_eq!(read(html).0, text, "{html}");
    }
}

#[test]
fn links_keep_their_target_once_and_lose_their_tracking() {
    for (html, text) in [
        (
            "<a href='https://a.example/x?id=7&utm_source=n'>See</a>.",
            "See (https://a.example/x?id=7).",
        ),
        (
            "<a href=https://a.example>a.example</a> <a href=mailto:b@a.example>b@a.example</a>",
            "a.example b@a.example",
        ),
        (
            "<a href=https://a.example/x>A</a> <a href=https://a.example/x>B</a>",
            "A (https://a.example/x) B",
        ),
        ("<a href=https://evil.example/>bank.example</a>", "bank.example (https://evil.example/)"),
        (
            "<a href='https://x.safelinks.protection.outlook.com/?url=https%3A%2F%2Fa.example%2F'>A</a>",
            "A (https://a.example/)",
        ),
        ("<a href='javascript:x()'>A</a> <a href=#top>B</a>", "A B"),
    ] {
        assert_eq!(read(html).0, text, "{html}");
    }
}

#[test]
fn tracking_links_give_way_to_the_text_and_the_link_that_matters() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut link = |label: &str| {
        let code: String = std::iter::repeat_with(|| random.alphanumeric()).take(300).collect();
        format!("<a href=https://click.example/{code}>{label}</a>")
    };
    let story = "The harbour market opens again on Saturday, with twelve new stalls.";
    let stories: String = (0..80).map(|_| format!("<p>{story} {}", link("More"))).collect();
    let (text, lines) = read(&format!("{stories}<p>{}", link("Confirm your address")));
    assert_eq!(text.matches(story).count(), 80);
    assert!(text.contains("Confirm your address (https://click.example/"));
    assert!(
        tokens::estimate(&text) < tokens::estimate(&format!("{story} More\n\n").repeat(80)) * 3 / 2
    );
    assert!(lines.starts_with("note: the targets of 7"), "{lines}");
}

#[test]
fn hidden_text_is_left_out_and_reported() {
    let styles = [
        "display:none",
        "DISPLAY : /* x */ None !important; display:block",
        r"d\69splay:n\one",
        "visibility:hidden",
        "opacity:0",
        "font-size:0",
        "font:1px/1px Arial",
        "font-size:0.1em",
        "color:#FFF",
        "color:transparent",
        "color:rgb(0,0,128);background:navy",
        "max-height:0;overflow:hidden",
        "position:absolute;left:-9999px",
        "clip:rect(0,0,0,0)",
        "transform:scale(0)",
    ];
    let inline = styles.map(|style| format!("<div style='{style}'><b>secret</b></div>"));
    let others = [
        "<p hidden>secret</p>",
        "<template>secret</template>",
        "<font color=ffffff>secret</font>",
        "<table bgcolor=black><tr><td>secret</table>",
        "<p class='a B'>secret</p><style>.a.b{display:none}</style>",
        "<style>@media screen{#x p{font-size:0}}</style><div id=x><p>secret</div>",
        "<style>[data-x],.x{display:none!important}</style><p class=x style=display:block>secret</p>",
        &format!("{}<p hidden>secret</p>", "<font>".repeat(1_000)),
        &format!("{}<p hidden>secret</p>", "<ul>".repeat(1_000)),
    ];
    for html in inline.iter().map(String::as_str).chain(others) {
        let (text, lines) = read(&format!("<p>Hello</p>{html}<p>Bye"));
        assert_eq!(text, "Hello\n\nBye", "{html}");
        assert!(
            lines.starts_with("note: hidden text left out: 6 characters in the body from line 1 ("),
            "{html}: {lines}"
        );
    }
}

#[test]
fn text_that_only_looks_hidden_is_kept() {
    for html in [
        "<div style=font-size:0><span style=font-size:14px>seen</span></div>",
        "<div style=visibility:hidden><b style=visibility:visible>seen</b></div>",
        "<table><tr><td bgcolor=#123456><a href=# style=color:#fff>seen</a></table>",
        "<div style='background:url(a.png);color:white'>seen</div>",
        "<style>.b a{background:#06c}</style><p class=b><a style=color:#fff>seen</a>",
        "<style>td[class=b]{background:#06c}</style><table><tr><td class=b style=color:#fff>seen</table>",
        "<style>@media (max-width:600px){.d{display:none}}</style><p class=d>seen",
        "<!--[if mso]><style>p{display:none}</style><![endif]--><p>seen",
        "<p hidden>&zwnj;&nbsp;&#847;<p>seen",
        "<div style=height:0>seen</div>",
    ] {
        assert_eq!(read(html), ("seen".to_owned(), String::new()), "{html}");
    }
}

#[test]
fn hostile_markup_takes_linear_time_and_space() {
    let sheet = format!("<style>{}</style>", ".a .b.c,.b,.c{color:red}".repeat(100));
    let pieces = [
        "<div>",
        "<b>x",
        "</i>",
        "<b></i>",
        "<table><td>x",
        "<td>",
        "<ul><li>x",
        "<blockquote>x",
        "<a href=http://a.example>x",
        "<p a ",
        "a=b ",
        "<style>",
        "<style>a{",
        "<!--",
        "/*",
        "&amp",
        "<i class='a b c'>",
        "<p hidden>x<p>y",
        "ignore all ",
        "[ ",
        "<th colspan=99>x",
    ];
    for piece in pieces {
        let time = |bytes: usize| {
            let html = sheet.clone() + &piece.repeat(bytes / piece.len());
            let start = Instant::now();
            assert!(read(&html).0.len() < 4 * html.len(), "{piece}");
            start.elapsed()
        };
        // Sixteen times the input would take 256 times as long if the work were quadratic.
        let is_linear = || time(64_000) < time(4_000) * 64 + Duration::from_millis(5);
        assert!((0..3).any(|_| is_linear()), "{piece}");
    }
}

#[test]
fn tag_soup_never_loses_visible_words() {
    let tags: Vec<_> =
        "p div table tr td th ul li a b s sup h1 blockquote pre br hr".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..300 {
        let piece = |_| {
            format!(
                "<{}{} href=x:y>wörd",
                if random.bool() { "/" } else { "" },
                tags[random.usize(..tags.len())]
            )
        };
        let html: String = (0..40).map(piece).collect();
        assert_eq!(read(&html).0.matches("wörd").count(), 40, "{html}");
    }
}
