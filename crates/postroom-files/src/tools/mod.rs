//! Upload tools derived from an rmcp server's own tools.

mod argument;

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

pub use self::argument::FileArgument;
use self::argument::value;
use crate::{
    Claim, Handle, HandleKind, Terms, TransferError, Transfers, VerifiedFile, field_purpose,
};

/// Gives each tool that takes a file a sibling `<tool>_upload`, and adds `check_upload`.
///
/// A grant is for one file, one caller, one tool, one field and one record. It authorises no write:
/// the parent tool still judges its own call.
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
            let arguments = self.arguments_of(&tool.name);
            if !arguments.is_empty() {
                tools.push(argument::sibling(&tool, &arguments));
                let (field, name) = (argument::fields(&arguments), &tool.name);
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
        let outcome = if request.name == CHECK {
            self.check(request, context).await
        } else {
            let arguments = self.arguments_of(request.name.strip_suffix(SUFFIX)?);
            if arguments.is_empty() {
                return None;
            }
            self.grant(&arguments, request, context).await
        };
        Some(match outcome {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.to_string())]),
        })
    }

    /// In a parent tool: every upload that its file arguments name, in the order of those. If one
    /// cannot be used, none is taken.
    ///
    /// [`Authorize`] is asked again, since rights can end while a grant lives.
    pub async fn uploads(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Vec<Upload>, ToolError> {
        let mut uploads = Vec::<Upload>::new();
        for argument in self.arguments_of(&request.name) {
            let named = argument.values(request);
            if named.is_empty() {
                continue;
            }
            let Terms { owner, scope, .. } = self.terms(argument, request, context).await?;
            for (path, typed) in named {
                let id = Handle::parse_as(HandleKind::Upload, &typed).map_err(|error| {
                    format!("{path} takes the uploadId from {}{SUFFIX}: {error}", argument.tool)
                })?;
                if let Some(first) = uploads.iter().find(|upload| upload.id == id) {
                    let first = &first.path;
                    return Err(format!("{path} repeats {first}; each needs its own upload").into());
                }
                let claim = self.transfers.claim(&owner, &scope, &id).await;
                let claim = claim.map_err(|error| format!("{path}: {error}"))?;
                let file =
                    claim.files().first().ok_or(format!("{path}: it holds no file"))?.clone();
                uploads.push(Upload { file, field: argument.field.clone(), path, id, claim });
            }
        }
        Ok(uploads)
    }

    /// The same for a tool that takes one file: `None` if its argument is left out.
    ///
    /// A call that names a second file, or another field, is refused, so that none is dropped.
    pub async fn upload(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<Upload>, ToolError> {
        let arguments = self.arguments_of(&request.name);
        let Some((first, others)) = arguments.split_first() else { return Ok(None) };
        let further = first.values(request).into_iter().skip(1);
        let mut further = further.chain(others.iter().flat_map(|other| other.values(request)));
        if let Some((path, _)) = further.next() {
            let FileArgument { tool, field, .. } = first;
            return Err(format!("{tool} keeps only one file, in {field}; leave {path} out").into());
        }
        Ok(self.uploads(request, context).await?.pop())
    }

    async fn grant(
        &self,
        arguments: &[&FileArgument],
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<String, ToolError> {
        let argument = match (arguments, value(request, FIELD)) {
            ([only], _) => Some(only),
            (_, field) => arguments.iter().find(|one| Some(&one.field) == field.as_ref()),
        };
        let argument =
            argument.ok_or_else(|| format!("{FIELD} must be {}", argument::fields(arguments)))?;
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
        let FileArgument { tool, field, record: record_name, max_bytes, accept } = argument.clone();
        let required = |name| value(request, name).ok_or(format!("{name} is required"));
        let record = record_name.as_deref().map(required).transpose()?;
        let caller = self.authorize.caller(context).await?;
        self.authorize.permit(&caller, &tool, record.as_deref()).await?;
        let scope = format!("{SCOPE_PREFIX}{}", json!([tool, field, record]));
        let purpose =
            field_purpose(&tool, Some(&field), record_name.as_deref().zip(record.as_deref()));
        Ok(Terms { max_bytes, max_files: 1, accept, purpose, ..Terms::new(caller, scope) })
    }

    fn arguments_of(&self, tool: &str) -> Vec<&FileArgument> {
        self.arguments.iter().filter(|argument| argument.tool == tool).collect()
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

/// A file that was granted for this very call, which no other call can use meanwhile. If it is
/// dropped, as when the call fails, it can be used again.
#[must_use]
pub struct Upload {
    /// The file.
    pub file: VerifiedFile,
    /// The argument that named it, as that was [declared](FileArgument::new).
    pub field: String,
    /// Its place in this call, such as `uploads[1].content`.
    pub path: String,
    id: Handle,
    claim: Claim,
}

impl Upload {
    /// Ends the upload once the call has succeeded, and discards the staged copy.
    pub async fn used(self) -> Result<(), TransferError> {
        self.claim.used("Make a new upload link.").await
    }
}

fn schema(properties: &Value, required: &[&str]) -> JsonObject {
    rmcp::model::object(json!({ "type": "object", "properties": properties, "required": required }))
}

const SUFFIX: &str = "_upload";
const FIELD: &str = "field";
const CHECK: &str = "check_upload";
const SCOPE_PREFIX: &str = "tool:";
/// Hosts commonly give up on a call after a minute.
const MAX_WAIT_SECONDS: u64 = 50;
