//! The upload page: one document, the same for every id, that loads nothing else.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::{Html, IntoResponse};

use crate::Sha256;

pub(super) async fn serve() -> impl IntoResponse {
    ([(header::CONTENT_SECURITY_POLICY, POLICY.as_str())], Html(PAGE.as_str()))
}

static PAGE: LazyLock<String> = LazyLock::new(|| {
    include_str!("page/upload.html").replace("/* style */", STYLE).replace("/* script */", SCRIPT)
});

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let digest = |text| base64_simd::STANDARD.encode_to_string(Sha256::of(text).as_bytes());
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; connect-src 'self'; \
         img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        digest(SCRIPT),
        digest(STYLE)
    )
});

const STYLE: &str = include_str!("page/upload.css");
const SCRIPT: &str = include_str!("page/upload.js");
