//! The protocol's experimental files extension, by which a host moves a file's bytes itself.
//!
//! A request that does not declare it gets the same listings and results as without it.

mod upload;

use std::sync::{Arc, OnceLock};

use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use base64_simd::URL_SAFE_NO_PAD;
use chrono::{DateTime, SecondsFormat, Utc};
use postroom_files::{Handle, Sha256};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientCapabilities, ExtensionCapabilities,
    InputRequiredResult, JsonObject, MetaObject, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::upload::{Fault, Files, MAX_INLINE_BYTES};
use super::front::{Failure, LARGEST_MESSAGE, read_body};
use crate::Connector;
use crate::connector::Referenced;
use crate::settings::Access;

/// What a hosted connector advertises.
pub(crate) fn capabilities() -> ExtensionCapabilities {
    settings(json!({ "upload": {}, "download": {}, "maxInlineBytes": MAX_INLINE_BYTES }))
}

/// The extension as one request to a hosted connector declares it.
pub(crate) struct Extension<'a> {
    connector: &'a Connector,
    declared: Option<JsonObject>,
    targets: &'a Targets,
}

impl<'a> Extension<'a> {
    /// `None` on stdio, whose links are at an address that the draft has hosts refuse.
    pub(crate) fn of(
        connector: &'a Connector,
        context: &'a RequestContext<RoleServer>,
    ) -> Option<Self> {
        let targets = context.extensions.get::<Parts>()?.extensions.get()?;
        let declared =
            context.meta.client_capabilities().and_then(|all| all.extensions?.remove(NAME));
        Some(Self { connector, declared, targets })
    }

    /// Gives `files` the extension's shape, in place of ChatGPT's.
    pub(crate) fn fit(&self, tools: &mut [Tool]) {
        for tool in tools.iter_mut().filter(|tool| tool.name == TOOL && self.declared.is_some()) {
            tool.meta.as_mut().and_then(|meta| meta.0.shift_remove("openai/fileParams"));
            let properties = Arc::make_mut(&mut tool.input_schema).get_mut("properties");
            if let Some(item) = properties.and_then(|all| all.pointer_mut("/files/items")) {
                *item = upload::file_schema(self.connector.policy.max_bytes);
            }
        }
    }

    /// Whether `request` passes files in the extension's shape, which inline needs no declaration.
    pub(crate) fn takes(&self, request: &CallToolRequestParams) -> bool {
        let files = request.arguments.as_ref().and_then(|arguments| arguments.get("files"));
        request.name == TOOL
            && self.connector.policy.access >= Access::Draft
            && files.is_some_and(|files| files.pointer("/0/size").is_some())
    }

    /// Answers a call that it [takes](Self::takes).
    pub(crate) async fn upload(
        &self,
        request: CallToolRequestParams,
    ) -> Result<CallToolResponse, ErrorData> {
        match self.step(request).await {
            Ok(response) => Ok(response),
            Err(Fault::Refused(refusal)) => Ok(crate::mcp::result(Err(refusal)).into()),
            Err(Fault::Protocol(error)) => Err(error),
        }
    }

    async fn step(&self, request: CallToolRequestParams) -> Result<CallToolResponse, Fault> {
        let files = Files::of(self.connector, request.arguments.unwrap_or_default()).await?;
        if !files.are_awaited() || request.request_state.is_some() {
            let text = files.finish(request.request_state.as_deref()).await?;
            return Ok(crate::mcp::result(Ok(text.into())).into());
        }
        if !self.declares("upload") {
            let mut required = ClientCapabilities::default();
            required.extensions = Some(settings(json!({ "upload": {} })));
            return Err(Fault::Protocol(ErrorData::missing_required_client_capability(required)));
        }
        let (targets, state) = files.ask().await?;
        self.targets.0.set(targets).ok();
        Ok(InputRequiredResult::from_request_state(state).into())
    }

    /// The `_meta` that offers `links` to the host.
    ///
    /// A target states an exact size, which takes fetching the file. So past the cap on files, and
    /// where that fails, there is only the link in the text.
    pub(crate) async fn downloads(&self, links: &[Download]) -> Option<MetaObject> {
        let cap = self.connector.policy.max_bytes;
        let (mut offered, mut files, mut room) = (Vec::new(), Vec::new(), cap);
        for link in links.iter().filter(|_| self.declares("download")) {
            if let Ok(file) = self.connector.referenced(&link.file).await
                && let Some(left) = room.checked_sub(file.size())
            {
                room = left;
                offered.push(link);
                files.push(file);
            }
        }
        let fetched = offered.into_iter().zip(Referenced::files(&files, cap).await);
        let targets = fetched.filter_map(|(link, file)| {
            let file = file.ok()?;
            Some(json!({
                "name": file.name(),
                "mimeType": file.media_type().essence(),
                "size": file.size(),
                "digest": Digest::of(file.sha256()),
                "url": link.url,
                "credentials": "omit",
                "expiresAt": timestamp(link.expires),
            }))
        });
        let targets = Some(targets.collect::<Vec<_>>()).filter(|targets| !targets.is_empty())?;
        Some(MetaObject([(NAME.to_owned(), json!({ "downloads": targets }))].into_iter().collect()))
    }

    fn declares(&self, direction: &str) -> bool {
        self.declared.as_ref().and_then(|all| all.get(direction)).is_some_and(Value::is_object)
    }
}

/// A download link in a result.
#[derive(Debug)]
pub(crate) struct Download {
    pub(crate) file: Handle,
    pub(crate) url: String,
    pub(crate) expires: DateTime<Utc>,
}

/// Where a call leaves its upload targets for the route, since rmcp has no such result.
#[derive(Clone, Default)]
pub(super) struct Targets(Arc<OnceLock<Vec<Value>>>);

impl Targets {
    /// Turns the call's `input_required` into `upload_required`, if it left any.
    pub(super) async fn add_to(&self, response: Response) -> Result<Response, Failure> {
        let Some(targets) = self.0.get() else { return Ok(response) };
        let body = read_body(response.into_body(), LARGEST_MESSAGE).await?;
        let mut answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(Value::Object(result)) = answer.get_mut("result") {
            result.insert("resultType".into(), "upload_required".into());
            result.insert("uploads".into(), targets.as_slice().into());
        }
        Ok(axum::Json(answer).into_response())
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Digest {
    algorithm: String,
    value: String,
}

impl Digest {
    fn of(digest: Sha256) -> Self {
        let value = URL_SAFE_NO_PAD.encode_to_string(digest.as_bytes());
        Self { algorithm: "sha-256".into(), value }
    }
}

fn settings(value: Value) -> ExtensionCapabilities {
    [(NAME.to_owned(), serde_json::from_value(value).unwrap_or_default())].into()
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

const NAME: &str = "io.modelcontextprotocol/files";
const TOOL: &str = "create_upload_link";
