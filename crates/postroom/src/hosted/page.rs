//! What the service's pages share. They run no script, and `maud` escapes every value.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use postroom_files::{STYLE_SHEET, inline_source};

use super::front::{Failure, LARGEST_FORM, read_body};
use super::sign_in::Rejection;

pub(super) struct Page(StatusCode, String);

impl Page {
    pub(super) fn new(status: StatusCode, title: &str, card: &Markup, footnote: &Markup) -> Self {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="robots" content="noindex";
                    title { (title) " · postroom" }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(STYLE_SHEET)) }
                    style { (PreEscaped(STYLE)) }
                }
                body { main.card { (card) } p.footnote { (footnote) } }
            }
        };
        Self(status, page.into_string())
    }

    pub(super) fn problem(status: StatusCode, text: &str) -> Self {
        let card = html! { h1 { "That did not work" } p.notice role="alert" { (text) } };
        Self::new(status, "Not done", &card, &html! {})
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        // There is no `form-action`: Chromium would apply it to the redirect back to the app.
        let styles = [STYLE_SHEET, STYLE].map(inline_source).join(" ");
        let policy = format!(
            "default-src 'none'; style-src {styles}; img-src data:; base-uri 'none'; frame-ancestors 'none'"
        );
        let headers = [
            (header::CONTENT_SECURITY_POLICY, policy.as_str()),
            (header::CACHE_CONTROL, "no-store"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        (self.0, headers, Html(self.1)).into_response()
    }
}

impl From<Failure> for Page {
    fn from(failure: Failure) -> Self {
        Rejection::from(failure).into()
    }
}

impl From<Rejection> for Page {
    fn from(rejection: Rejection) -> Self {
        Self::problem(rejection.status(), &rejection.to_string())
    }
}

impl From<postroom_state::Error> for Page {
    fn from(error: postroom_state::Error) -> Self {
        Failure::from(error).into()
    }
}

/// A form or a query.
#[derive(Default)]
pub(super) struct Fields(BTreeMap<String, String>);

impl Fields {
    pub(super) fn of_query(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default().as_bytes())
    }

    pub(super) async fn of_body(body: Body) -> Result<Self, Failure> {
        Ok(Self::parse(&read_body(body, LARGEST_FORM).await?))
    }

    /// A value without the spaces around it. One that is absent is empty.
    pub(super) fn get(&self, name: &str) -> &str {
        self.exactly(name).trim()
    }

    pub(super) fn exactly(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub(super) fn set(&mut self, name: &str, value: String) {
        self.0.insert(name.to_owned(), value);
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    fn parse(text: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(text).into_owned().collect())
    }
}

const STYLE: &str = include_str!("page.css");
