//! The upload page, which is the same for every id, and the page of a download that failed. Neither
//! loads anything else.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::{Html, IntoResponse};

use crate::Sha256;

/// The look of the upload page, for an application's other pages to share.
///
/// It styles headings, fields and buttons inside `<main class="card">`, light and dark, and has
/// the classes `muted`, `notice`, `actions`, `footnote` and, for a lesser button, `quiet`.
pub const STYLE_SHEET: &str = include_str!("page/base.css");

/// How a content security policy names one inline style or script: `'sha256-…'`.
pub fn inline_source(text: &str) -> String {
    // A browser hashes the text after normalising line ends, and git on Windows writes CRLF.
    let digest = Sha256::of(text.replace("\r\n", "\n"));
    format!("'sha256-{}'", base64_simd::STANDARD.encode_to_string(digest.as_bytes()))
}

/// The upload page as an MCP App, for a tool whose result holds an [`UploadLink`](crate::UploadLink).
///
/// The frame's origin is the host's, so the routes under `/u` must allow it by CORS.
pub fn upload_app() -> String {
    let scripts =
        concat!("<script type=\"module\">", include_str!("page/frame.js"), "</script><script");
    PAGE.replacen("<script", scripts, 1)
}

pub(super) fn upload() -> impl IntoResponse {
    ([(header::CONTENT_SECURITY_POLICY, POLICY.as_str())], Html(PAGE.as_str()))
}

/// A page that only says what went wrong.
pub(super) fn notice(title: &'static str, text: &str) -> impl IntoResponse + use<> {
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    // The text comes last, so that nothing in it is taken for a place to fill.
    let page = document(title, include_str!("page/notice.html")).replace("{text}", &text);
    ([(header::CONTENT_SECURITY_POLICY, POLICY.as_str())], Html(page))
}

fn document(title: &str, body: &str) -> String {
    [include_str!("page/head.html"), body]
        .concat()
        .replace("{title}", title)
        .replace("/* style */", STYLE)
}

static PAGE: LazyLock<String> = LazyLock::new(|| {
    document("Upload files", include_str!("page/upload.html")).replace("/* script */", &SCRIPT)
});

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [script, style] = [SCRIPT.as_str(), STYLE].map(inline_source);
    format!(
        "default-src 'none'; script-src {script}; style-src {style}; connect-src 'self'; \
         img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
});

/// The modules as one, since a frame in a chat can load none. Each import is on a line of its own.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    MODULES.split_inclusive('\n').filter(|line| !line.starts_with("import ")).collect()
});

const STYLE: &str = concat!(include_str!("page/base.css"), include_str!("page/upload.css"));
const MODULES: &str = concat!(
    include_str!("page/link.js"),
    include_str!("page/upload.js"),
    include_str!("page/view.js"),
    include_str!("page/main.js"),
);
