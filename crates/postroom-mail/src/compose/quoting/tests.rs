use super::*;
use crate::mime::{Headers, Section, decode_text, scan};
use crate::{Flags, Locator, Summary};

/// A message with this HTML, two pictures of 1,000 bytes that have ids, and a document that has one.
fn message(html: &str) -> Message {
    let file = |(media_type, id)| {
        format!("--b\nContent-Type: {media_type}\nContent-ID: <{id}>\n\n{}\n", "x".repeat(1_000))
    };
    let files = [("image/png", "a.png"), ("image/png", "b&c@x"), ("application/pdf", "secret")];
    let raw = format!(
        "From: Dana <d@example.test>\nSubject: Plan\nContent-Type: multipart/related; boundary=b\n\n\
         --b\nContent-Type: text/html; charset=utf-8\n\n{html}\n{}--b--\n",
        files.map(file).concat()
    );
    let layout = Layout::of(scan(raw.as_bytes()).unwrap());
    let Section::Range { start, length } = layout.rich[0].section else { panic!("no body") };
    let body = &raw.as_bytes()[start as usize..(start + length) as usize];
    let rich = vec![Body::Html(decode_text(body, &layout.rich[0]).unwrap())];
    let summary = Summary {
        at: Locator { folder: "INBOX".into(), validity: 1, uid: 1 },
        flags: Flags::default(),
        received: date().to_utc(),
        size: raw.len() as u64,
        headers: Headers::parse(raw.as_bytes()),
        layout,
        thread: None,
        footprint: 0,
    };
    Message { summary, plain: rich.clone(), rich, calendar: None, cut: false }
}

fn date() -> DateTime<FixedOffset> {
    "2027-01-05T00:30:00+09:00".parse().unwrap()
}

fn reply(html: &str) -> Quote {
    Quote::reply(&message(html), "words", date(), u64::MAX)
}

fn forward(html: &str) -> Quote {
    Quote::forward(&message(html), |_| "words".into(), date())
}

fn ids(quote: &Quote) -> Vec<&str> {
    quote.pictures.iter().filter_map(|part| part.content_id.as_deref()).collect()
}

#[test]
fn a_reply_keeps_tables_and_the_pictures_that_it_shows() {
    let table = "<table><tbody><tr><td style=\"color:red\">5</td></tr></tbody></table>";
    let quote =
        reply(&format!("{table}<img src=\"CID:b%26c@x\"><img src=\"cid:secret\"> cid:a.png"));
    assert_eq!((ids(&quote), quote.loss), (vec!["b&c@x"], None));
    assert!(
        quote.text.html.contains(table) && quote.text.shows("b&c@x") && !quote.text.shows("secret")
    );
    assert_eq!(
        quote.text.plain,
        "On Tue, 5 Jan 2027 at 00:30, Dana <d@example.test> wrote:\n> words"
    );

    let mut draft = Text::literal("Thanks");
    draft.append(&quote.text);
    assert_eq!(draft.quote(str::to_owned), Some(quote.text));
}

#[test]
fn a_forward_loads_from_the_web_and_a_reply_does_not() {
    let html = "<style>p {background:url(https://web.test/1)}</style><img src=https://web.test/2 alt=Logo>\
        <table background=//web.test/3><tr><td style='background:url(https://web.test/4)'>";
    let replied = reply(html).text.html;
    assert!(!replied.contains("web.test") && replied.contains("alt=\"Logo\""), "{replied}");
    assert_eq!(forward(html).text.html.matches("web.test").count(), 4);
}

#[test]
fn what_was_hidden_stays_hidden_or_is_left_out() {
    let html = "<style>.a {display:none}</style><!--[if mso]><style>p {color:red}</style><![endif]-->\
        <p class=a>1</p><p hidden>2</p><p style='position:absolute;left:-999px'>3</p><title>4</title>";
    let quoted = reply(html).text.html;
    let body = "<style>.postroom_body .a{display:none}</style><div class=\"postroom_body\">\
        <p class=\"a\">1</p><p hidden=\"\">2</p><p style=\"display:none\">3</p></div>";
    assert!(quoted.contains(body), "{quoted}");
    assert!(!Quote::plain_reply(&message(html), "words", date()).text.html.contains("class=\"a\""));
}

#[test]
fn no_markup_leaves_its_quote() {
    const PIECES: &[&str] = &[
        "</blockquote>",
        "</div>",
        "</body></html>",
        "<body bgcolor=red>",
        "<body style='display:none'>",
        "<html hidden>",
        "<blockquote>",
        "<div>",
        "<table>",
        "<td>",
        "</table>",
        "<!--",
        "-->",
        "<plaintext>",
        "<textarea>",
        "<script>",
        "<svg>",
        "<base href=//x>",
        "<link rel=stylesheet>",
        "<style>",
        "</style>",
        "<style>p{color:red}",
        "*{display:none}",
        "body,html{opacity:0}",
        "@media all{",
        "}",
        "{",
        "/*",
        "'",
        "@font-face{font-family:Arial}",
        "<p style='position:fixed;margin:-9em'>",
        "<b onclick=x>",
        "<a href='",
    ];
    let mut random = fastrand::Rng::with_seed(12);
    for _ in 0..1_000 {
        let html: String =
            (0..random.usize(1..12)).map(|_| *random.choice(PIECES).unwrap()).collect();
        for quoted in [reply(&html).text.html, forward(&html).text.html] {
            let enclosure = quoted.split_once("<div style=\"overflow:auto\">").unwrap().1;
            let (sheet, body) = enclosure.split_once("<div class=\"postroom_body\">").unwrap();
            let sheet = sheet.trim_start_matches("<style>").trim_end_matches("</style>");
            for head in sheet.split('}').flat_map(|rule| rule.split('{').rev().skip(1)) {
                let is_scoped = head.split(',').all(|one| one.starts_with(".postroom_body "));
                assert!(
                    !sheet.contains('<') && (is_scoped || head.starts_with("@media")),
                    "{html}"
                );
            }
            let mut open = Vec::new();
            let body = body.rsplit_once("</div></div>\n").unwrap().0;
            for tag in body.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
                let banned =
                    ["style>", "script", "base", "link", "body", "html", "plaintext", "!--"];
                assert!(!banned.iter().any(|name| format!("{tag}>").starts_with(name)), "{html}");
                assert!(
                    tag.starts_with("a ")
                        || !["fixed", "-9em", "onclick"].iter().any(|bad| tag.contains(bad)),
                    "{html}"
                );
                match tag.strip_prefix('/') {
                    Some(name) => assert_eq!(open.pop(), Some(name), "{html}"),
                    None => open.extend(tag.split(' ').next()),
                }
            }
            assert!(open.is_empty(), "{html}");
        }
    }
}

#[test]
fn a_long_parent_is_shortened_at_a_word_and_marked_in_both_forms() {
    let cut = Message { cut: true, ..message("<b>a</b>") };
    for (parent, shown) in
        [(message("<b>a</b>"), "1234567 ".repeat(30_000)), (cut, "1234567 12".into())]
    {
        let Quote { text, pictures, loss } = Quote::reply(&parent, &shown, date(), u64::MAX);
        assert!(loss == Some(Loss::Shortened) && pictures.is_empty());
        assert!(text.plain.ends_with(&format!(" 1234567\n>\n> {SHORTENED}")));
        assert!(text.html.contains(SHORTENED) && text.html.len() < 21_000);
    }
}

#[test]
fn what_does_not_fit_is_said() {
    let parent = message("<img src=cid:a.png><img src='cid:b&amp;c@x'>");
    let quote = Quote::reply(&parent, "", date(), 1_500);
    assert_eq!((ids(&quote), quote.loss), (vec!["a.png"], Some(Loss::Pictures)));
    assert!(quote.text.html.contains(PICTURES_LEFT_OUT) && !quote.text.shows("b&c@x"));

    for quote in [reply, forward].map(|quote| quote(&"<div>".repeat(2_000))) {
        assert!(quote.loss == Some(Loss::Formatting) && quote.text.html.contains("words"));
    }
}

#[tokio::test]
async fn a_quoted_picture_gives_way_to_the_authors() {
    let file = postroom_files::Spool::from_bytes(b"x", "a.png", None).await.unwrap();
    let mut pictures = [Attachment { file, content_id: Some("a.png".into()) }];
    let mut text = reply("<img src=cid:a.png>").text;
    text.give_way(&mut pictures, &["a.png".into()]);
    assert!(!text.shows("a.png") && text.shows(pictures[0].content_id.as_ref().unwrap()));
}

#[test]
fn long_comments_and_pictures_in_addresses_cost_no_formatting() {
    let settings = "<w:LsdException Locked=\"false\" Name=\"a b\"/>".repeat(1_000);
    let picture = format!("<img src=\"data:image/png;base64,{}==\">", "ab/c".repeat(20_000));
    let html =
        format!("<!--[if mso]>{settings}<![endif]--><!--[if !mso]><!-->{picture}<!--<![endif]-->");
    for quote in [reply(&html), forward(&html)] {
        assert!(quote.loss.is_none() && quote.text.html.contains(&picture));
    }
}

#[test]
fn a_forward_keeps_links_of_any_harmless_scheme_and_a_forms_answers() {
    let kept =
        [r#"href="file://server/Q3.xlsx""#, r#"href="zoommtg://z.test/1""#, r#"value="4711""#];
    let html = format!(
        "<a {}>a</a><a {}>b</a><form action=x><input {}></form><a href=\"JavaScript:run()\">c</a>\
         <a href=\"\u{fdd0}0\u{fdd0}:run()\">d</a> ;base64,javascript ",
        kept[0], kept[1], kept[2]
    );
    let forwarded = forward(&html).text.html;
    assert!(kept.iter().all(|it| forwarded.contains(it)), "{forwarded}");
    assert!(!forwarded.to_lowercase().contains("javascript:") && !forwarded.contains("<form"));
}

#[test]
fn a_picture_is_found_behind_any_number_of_false_starts() {
    let html = "=cid:".repeat(200_000) + r#"<img src="cid:a.png">"#;
    assert!(Text { plain: String::new(), html }.shows("a.png"));
}
