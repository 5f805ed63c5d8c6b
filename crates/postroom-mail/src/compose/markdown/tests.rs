use crate::compose::Text;

fn html(markdown: &str) -> String {
    Text::authored(markdown, None, &[]).unwrap_or_else(|error| panic!("{markdown:?}: {error}")).html
}

/// What a browser shows of cleaned HTML, with the numbers that it gives to items.
fn seen(html: &str) -> String {
    let mut pieces = html.split('<');
    let (mut text, mut lists) = (pieces.next().unwrap().to_owned(), Vec::new());
    for (tag, words) in pieces.map(|piece| piece.split_once('>').unwrap()) {
        match tag.split(' ').next().unwrap() {
            "ol" => {
                lists.push(Some(tag.split('"').nth(1).map_or(1, |n| n.parse::<u64>().unwrap())))
            }
            "ul" => lists.push(None),
            "/ol" | "/ul" => drop(lists.pop()),
            "li" if let Some(Some(number)) = lists.last_mut() => {
                text += &format!("{number}. ");
                *number += 1;
            }
            _ => {}
        }
        text += words;
    }
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&nbsp;", " ").replace("&amp;", "&")
}

fn without_space(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

/// Words that hold marks, and may stand anywhere in a line.
const WORDS: &[&str] = &[
    "_first_last_@example.test",
    "_sam_@example.test",
    r"\\server\share",
    r"C:\Users\_x\*.txt",
    r"¯\_(ツ)_/¯",
    r"^\d+\.\d+$",
    "x<i and y>2",
    "a<b>c",
    "Vec<u8>",
    "<TBD>",
    "<title>",
    "<img>",
    "<!-- note -->",
    "<?php echo 1 ?>",
    "<script>alert(1)</script>",
    "Jane <jane@example.test>",
    "<https://example.test/a_b_?c=1&d=2>",
    "https://example.test/_a_/~b~/*c*",
    "2*3*4",
    "2**3**4",
    "а*б*в",
    "*.txt,*.md",
    "src/**/a/**/b",
    "__init__.py",
    "&amp;",
    "&#65;",
    "AT&T;",
    "#1",
    "~5",
    "~5 to 10~",
    "it`s Bob`s",
    "table[row](x)",
    "[](https://example.test)",
    "[1]",
    "a|b",
];

/// Lines that would begin a block.
const LINES: &[&str] = &[
    "- 250.00",
    "- 250.00\n- 13.50 fee",
    "+ 1 555",
    "+ fast\n+ cheap\n- loud\n- ugly",
    "* Terms apply",
    "-",
    "1. a\n3. b\n7. c",
    "1. a\n1. b",
    "1) a\n2) b",
    "007. Bond",
    "2026.",
    "[1]: https://example.test/",
    "[note]: call \"Sam\"",
    "Thanks\n---\nAnn",
    "Regards,\n-- \nAnn",
    "Total\n=====",
    "# of seats: 5",
    "#",
    "> 100 kg",
    ">= 3",
    ">",
    "____________",
    "~~~~~~ Menu",
    "~~~\nverse\n~~~",
    "    12 High Street\n    - rear door",
    "\tTabbed",
    "ends in \\\nnext",
    "<div> is a block",
    "<style> is too",
];

/// Markdown, what is seen of it, and a part of its HTML.
const MARKDOWN: &[(&str, &str, &str)] = &[
    ("Hi **Sam**, *so* _very_ ~~sad~~", "Hi Sam, so very sad", "<em>very</em> <del>sad</del>"),
    ("***both*** (*this*).", "both (this).", "<em><strong>both</strong></em> (<em>this</em>)"),
    ("**Note:** 这是**重点**内容", "Note: 这是重点内容", "<strong>重点</strong>"),
    (r"run `a\*b &amp; <c>`", r"run a\*b &amp; <c>", "<code>"),
    ("[site](https://example.test/?a=1&b=2)", "site", "href=\"https://example.test/?a=1&amp;b=2\""),
    ("Done![See](https://example.test)", "Done!See", "Done!<a "),
    ("## Plan", "Plan", "<h2>Plan</h2>"),
    ("# Press #", "Press #", "<h1>"),
    ("Buy:\n* 3 apples\n* milk\n  * oat", "Buy: 3 apples milk oat", "<li>oat</li>"),
    ("Do:\n1. this\n2. that", "Do: 1. this 2. that", "<ol>"),
    ("Then:\n\n4. this\n5. that", "Then: 4. this 5. that", "<ol start=\"4\">"),
    ("Asked:\n> when?\nAt ten.", "Asked: when? At ten.", "</blockquote>\n<p>At ten.</p>"),
    ("```sh\n# a\n  b &amp; \\*\n```", "# a b &amp; \\*", "<pre><code># a\n  b"),
    ("| a | b |\n|---|--:|\n| 1 | 2 | 3 | 4 |\n| 5 |", "a b 1 2 | 3 | 4 5", "<th>a</th>"),
    ("see <b>this</b><br>now", "see this now", "<b>this</b><br>"),
    ("<p align=\"center\">A &amp; <TBD></p>", "A & <TBD>", "<p align=\"center\">"),
    ("a\n\n---\n\nb", "a b", "<hr>"),
];

#[test]
fn marks_that_are_not_plainly_markdown_are_seen() {
    for typed in WORDS.iter().chain(LINES) {
        assert_eq!(without_space(&seen(&html(typed))), without_space(typed));
    }
}

#[test]
fn ordinary_markdown_is_rendered() {
    for (typed, words, markup) in MARKDOWN {
        let html = html(typed);
        assert_eq!(without_space(&seen(&html)), without_space(words));
        assert!(html.contains(markup), "{html}");
    }
    assert_eq!(html("- 3 apples\n- milk"), "<ul>\n<li>3 apples</li>\n<li>milk</li>\n</ul>\n");
}

#[test]
fn line_breaks_and_spaces_are_kept() {
    assert_eq!(html("a  b\r\n  c\rd"), "<p>a&nbsp; b<br>\n&nbsp;&nbsp;c<br>\nd</p>\n");
    assert_eq!(html("     a"), format!("<p>{}a</p>\n", "&nbsp;".repeat(5)));
}

#[test]
fn no_neighbour_makes_markdown_of_a_word_or_words_of_markdown() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..600 {
        let (mut typed, mut expected) = (String::new(), String::new());
        for _ in 0..random.usize(1..6) {
            let (block, words) = match random.u8(..3) {
                0 => random
                    .choice(MARKDOWN)
                    .map(|(typed, words, _)| (typed.to_string(), words.to_string())),
                1 => random.choice(LINES).map(|line| (line.to_string(), line.to_string())),
                _ => {
                    let words = (0..4).map(|_| {
                        [*random.choice(WORDS).unwrap(), random.choice([" ", ", ", "\n"]).unwrap()]
                            .concat()
                    });
                    let words: String = words.collect();
                    Some((words.clone(), words))
                }
            }
            .unwrap();
            typed += &format!("{block}\n\nAnd\n\n");
            expected += &format!("{words}And");
        }
        // A tag that is named early would be closed by the end tag of a later block.
        if !(typed.contains("a<b>c") && typed.contains("</b>")) {
            assert_eq!(without_space(&seen(&html(&typed))), without_space(&expected), "{typed:?}");
        }
    }
}

#[test]
fn any_jumble_loses_nothing_but_marks() {
    const PIECES: &[&str] = &[
        "a", "Bc", "é", "1", "2", "7.", "1. ", "2. ", " ", " ", "    ", "\t", "\n", "\n", "\n\n",
        "*", "**", "_", "~", "~~", "`", "#", "# ", "-", "- ", "+ ", "---", "=", "> ", ">", "<",
        "<i ", "</", "<!--", "[", "]", "](", "(", ")", "]: ", "\\", "&", "&lt;", "|", "|-|\n",
        "\"", "@", "?",
    ];
    let kept =
        |text: &str| without_space(text).replace(['*', '_', '~', '`', '#', '-', '>', '|'], "");
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..5_000 {
        let typed: String =
            (0..random.usize(1..24)).map(|_| *random.choice(PIECES).unwrap()).collect();
        let html = html(&typed);
        assert_eq!(kept(&seen(&html)), kept(&typed), "{typed:?}");
        // Where nothing was made of them, the marks are there too.
        if html
            .split('<')
            .skip(1)
            .all(|tag| ["p>", "/p>", "br>"].iter().any(|plain| tag.starts_with(plain)))
        {
            assert_eq!(without_space(&seen(&html)), without_space(&typed), "{typed:?}");
        }
    }
}

#[test]
fn what_is_nested_without_end_goes_as_typed() {
    for typed in [">".repeat(30_000), "- ".repeat(30_000) + "a", "\u{fdd0} *a*".into()] {
        assert!(html(&typed) == Text::literal(&typed).html);
    }
}
