//! What the service's pages share. `maud` escapes every value, and they work without scripts.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use postroom_files::{STYLE_SHEET, inline_source};

use super::front::{Failure, LARGEST_FORM, read_body};
use super::rejection::Rejection;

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
        let script = inline_source(ZONE_SCRIPT);
        let policy = format!(
            "default-src 'none'; style-src {styles}; script-src {script}; img-src data:; base-uri 'none'; frame-ancestors 'none'"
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
        self.find(name).unwrap_or_default()
    }

    pub(super) fn find(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Sets a field that the person has left empty.
    pub(super) fn fill_in(&mut self, name: &str, value: Option<String>) {
        if self.get(name).is_empty() {
            self.set(name, value.unwrap_or_default());
        }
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

/// The one script: it puts the browser's time zone into the field before it.
pub(super) const ZONE_SCRIPT: &str = "document.currentScript.previousElementSibling.value = Intl.DateTimeFormat().resolvedOptions().timeZone";
const STYLE: &str = include_str!("page.css");
