//! The upload page: one document, the same for every id, that loads nothing else.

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

pub(super) async fn serve() -> impl IntoResponse {
    ([(header::CONTENT_SECURITY_POLICY, POLICY.as_str())], Html(PAGE.as_str()))
}

static PAGE: LazyLock<String> = LazyLock::new(|| {
    include_str!("page/upload.html").replace("/* style */", STYLE).replace("/* script */", SCRIPT)
});

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [script, style] = [SCRIPT, STYLE].map(inline_source);
    format!(
        "default-src 'none'; script-src {script}; style-src {style}; connect-src 'self'; \
         img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
});

const STYLE: &str = concat!(include_str!("page/base.css"), include_str!("page/upload.css"));
const SCRIPT: &str = include_str!("page/upload.js");
