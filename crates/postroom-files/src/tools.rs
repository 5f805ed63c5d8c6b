//! Upload tools derived from an rmcp server's own tools.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use crate::{Handle, HandleKind, Terms, TransferError, Transfers, VerifiedFile};

/// Gives each tool that takes a file a sibling `<tool>_upload`, and adds `check_upload`.
///
/// A grant is for one file, one caller, one tool and one record. It authorises no write: the
/// parent tool still judges its own call.
#[derive(Clone)]
pub struct UploadTools {
    transfers: Transfers,
    authorize: Arc<dyn Authorize>,
    arguments: Vec<FileArgument>,
}

impl UploadTools {
    /// Derives tools for `arguments`, one for each parent tool.
    pub fn new(
        transfers: Transfers,
        authorize: Arc<dyn Authorize>,
        arguments: impl IntoIterator<Item = FileArgument>,
    ) -> Self {
        Self { transfers, authorize, arguments: arguments.into_iter().collect() }
    }

    /// For `list_tools`: the application's tools, each parent after its sibling and pointing to it.
    pub fn list(&self, own_tools: Vec<Tool>) -> Vec<Tool> {
        let mut tools = Vec::new();
        for mut tool in own_tools {
            if let Some(argument) = self.argument(&tool.name) {
                tools.push(argument.sibling(&tool));
                let (field, name) = (&argument.field, &tool.name);
                let rest = tool.description.unwrap_or_default();
                let pointer =
                    format!("For {field}, call {name}{SUFFIX} first and pass its uploadId.");
                tool.description = Some(format!("{pointer} {rest}").trim_end().to_owned().into());
            }
            tools.push(tool);
        }
        let properties = json!({
            "uploadId": { "type": "string" },
            "waitSeconds": { "type": "integer", "maximum": MAX_WAIT_SECONDS },
        });
        let description = "Tells whether an upload has arrived, and can wait for it.";
        let check = Tool::new(CHECK, description, schema(&properties, &["uploadId"]));
        tools.push(check.annotate(ToolAnnotations::new().read_only(true).open_world(false)));
        tools
    }

    /// For `call_tool`: the result if the call is to a derived tool, else `None`.
    pub async fn call(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Option<CallToolResult> {
        let outcome = match request.name.strip_suffix(SUFFIX) {
            _ if request.name == CHECK => self.check(request, context).await,
            parent => self.grant(self.argument(parent?)?, request, context).await,
        };
        Some(match outcome {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.to_string())]),
        })
    }

    /// In a parent tool: the upload that its file argument names, or `None` if that is left out.
    ///
    /// [`Authorize`] is asked again, since rights can end while a grant lives.
    pub async fn upload(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<Upload>, ToolError> {
        let Some(argument) = self.argument(&request.name) else { return Ok(None) };
        let Some(id) = value(request, &argument.field) else { return Ok(None) };
        let (tool, field) = (&argument.tool, &argument.field);
        let id = Handle::parse_as(HandleKind::Upload, &id)
            .map_err(|error| format!("{field} takes the uploadId from {tool}{SUFFIX}: {error}"))?;
        let Terms { owner, scope, .. } = self.terms(argument, request, context).await?;
        let file = self.transfers.files(&owner, &scope, &id).await?.pop();
        Ok(file.map(|file| Upload { file, transfers: self.transfers.clone(), owner, id }))
    }

    async fn grant(
        &self,
        argument: &FileArgument,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<String, ToolError> {
        let mut terms = self.terms(argument, request, context).await?;
        if let Some(minutes) = value(request, "minutes") {
            terms.minutes = minutes.parse().map_err(|_| "minutes must be a whole number")?;
        }
        self.transfers.sweep(&terms.owner, SCOPE_PREFIX).await?;
        let link = self.transfers.create_upload(terms).await?;
        Ok(format!("{link}\nThe uploadId goes in {} of {}.", argument.field, argument.tool))
    }

    async fn check(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<String, ToolError> {
        let id = value(request, "uploadId").ok_or("uploadId is required")?;
        let id = Handle::parse_as(HandleKind::Upload, &id)?;
        let wait = value(request, "waitSeconds").map_or(Ok(0), |seconds| seconds.parse());
        let wait = wait.map_err(|_| "waitSeconds must be a whole number")?.min(MAX_WAIT_SECONDS);
        let caller = self.authorize.caller(context).await?;
        let status = self.transfers.check(&caller, &id, Duration::from_secs(wait)).await?;
        Ok(format!("{status}\n{}", status.file_lines()).trim_end().to_owned())
    }

    /// The terms of a grant for this call, if the caller may make the parent call.
    async fn terms(
        &self,
        argument: &FileArgument,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Terms, ToolError> {
        let FileArgument { tool, field, record, max_bytes, accept } = argument.clone();
        let record = record.map(|name| value(request, &name).ok_or(format!("{name} is required")));
        let record = record.transpose()?;
        let caller = self.authorize.caller(context).await?;
        self.authorize.permit(&caller, &tool, record.as_deref()).await?;
        let scope = format!("{SCOPE_PREFIX}{}", json!([tool, field, record]));
        Ok(Terms { max_bytes, max_files: 1, accept, ..Terms::new(caller, scope) })
    }

    fn argument(&self, tool: &str) -> Option<&FileArgument> {
        self.arguments.iter().find(|argument| argument.tool == tool)
    }
}

/// The application's own rules on who may do what.
#[async_trait]
pub trait Authorize: Send + Sync {
    /// Who is calling, as a stable id. Only they can check or use their uploads.
    async fn caller(&self, context: &RequestContext<RoleServer>) -> Result<String, ToolError>;

    /// Whether `caller` may call the parent `tool` on `record`. If not, no grant is made.
    async fn permit(&self, caller: &str, tool: &str, record: Option<&str>)
    -> Result<(), ToolError>;
}

/// A refusal. Its text goes to the model.
pub type ToolError = Box<dyn Error + Send + Sync>;

/// A top-level string argument of a tool that takes a file's upload id.
#[derive(Clone, Debug)]
pub struct FileArgument {
    tool: String,
    field: String,
    record: Option<String>,
    max_bytes: u64,
    accept: Vec<String>,
}

impl FileArgument {
    /// The argument `field` of `tool`, for one file of any type, up to 20 MiB.
    pub fn new(tool: &str, field: &str) -> Self {
        let Terms { max_bytes, accept, .. } = Terms::new("", "");
        Self { tool: tool.to_owned(), field: field.to_owned(), record: None, max_bytes, accept }
    }

    /// Binds each grant to the record that the tool's argument `name` picks. The sibling takes it too.
    #[must_use]
    pub fn for_record(mut self, name: &str) -> Self {
        self.record = Some(name.to_owned());
        self
    }

    /// Another cap on the file.
    #[must_use]
    pub fn max_bytes(mut self, max_bytes: u64) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    /// Adds an allowed type, such as `application/pdf` or `image/*`. All others are then refused.
    #[must_use]
    pub fn accept(mut self, media_type: &str) -> Self {
        self.accept.push(media_type.to_owned());
        self
    }

    fn sibling(&self, parent: &Tool) -> Tool {
        let Self { tool, field, record, .. } = self;
        let mut properties = JsonObject::new();
        if let Some(name) = record {
            let declared = parent.input_schema.get("properties").and_then(|all| all.get(name));
            // The parent's definitions do not come along, so a reference to them cannot.
            let declared = declared.filter(|schema| schema.get("$ref").is_none()).cloned();
            properties.insert(name.clone(), declared.unwrap_or_else(|| json!({})));
        }
        let minutes = json!({ "type": "integer", "minimum": 1, "maximum": Terms::MAX_MINUTES });
        properties.insert("minutes".to_owned(), minutes);
        let description = format!(
            "Makes a link that uploads one file for {field} of {tool}, by shell or browser. \
             Never type a file out."
        );
        let schema = schema(&properties.into(), record.as_deref().as_slice());
        Tool::new(format!("{tool}{SUFFIX}"), description, schema)
            .annotate(ToolAnnotations::new().read_only(false).destructive(false).open_world(false))
    }
}

/// A file that was granted for this very call. If the call fails, it can be used again.
#[must_use]
pub struct Upload {
    /// The file.
    pub file: VerifiedFile,
    transfers: Transfers,
    owner: String,
    id: Handle,
}

impl Upload {
    /// Ends the upload once the call has succeeded, and discards the staged copy.
    pub async fn used(self) -> Result<(), TransferError> {
        self.transfers.mark_used(&self.owner, &self.id, "Make a new upload link.").await
    }
}

/// An argument as text, since hosts send a number as `7` or as `"7"`.
fn value(request: &CallToolRequestParams, name: &str) -> Option<String> {
    match request.arguments.as_ref()?.get(name)? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    }
}

fn schema(properties: &Value, required: &[&str]) -> JsonObject {
    rmcp::model::object(json!({ "type": "object", "properties": properties, "required": required }))
}

const SUFFIX: &str = "_upload";
const CHECK: &str = "check_upload";
const SCOPE_PREFIX: &str = "tool:";
/// Hosts commonly give up on a call after a minute.
const MAX_WAIT_SECONDS: u64 = 50;
