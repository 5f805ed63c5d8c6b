//! Word's three formats. OpenDocument text is in `odf`.

pub(super) mod doc;
mod doc_formatting;
pub(super) mod docx;
mod docx_styles;
pub(super) mod rtf;
mod rtf_tokens;

fn check_box(is_checked: bool) -> &'static str {
    if is_checked { "☒" } else { "☐" }
}

/// What a character of a symbol font means, for the ones that fill in forms.
fn symbol(code: u32) -> &'static str {
    match code & 0xff {
        0xfe | 0x52 => "☑",
        0xfd | 0x78 | 0x54 => "☒",
        0xa8 | 0xa3 | 0x6f | 0x71 | 0x72 => "☐",
        0xfc | 0x50 => "✓",
        0xfb | 0x4f => "✗",
        0xe0 | 0xe8 => "→",
        _ => "•",
    }
}
