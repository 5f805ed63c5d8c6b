//! A customer-records MCP server on stdio, whose tools take a contract PDF by upload grant.
//!
//! `cargo run -p postroom-files --features rmcp --example customers -- USER`

use std::sync::Arc;

use postroom_files::{
    Authorize, FileArgument, FolderStaging, MemoryStore, ToolError, Transfers, UploadTools,
    VerifiedFile, async_trait,
};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::Mutex;

#[tokio::main]
async fn main() -> Result<(), ToolError> {
    let user = std::env::args().nth(1).ok_or("name the user who is signed in")?;
    let folder = tempfile::tempdir()?;
    let staging = FolderStaging::new(folder.path(), 500 << 20)?;
    let transfers = Transfers::new(Arc::new(MemoryStore::default()), Arc::new(staging));
    let server = Server::new(Session { user, customers: Arc::default() }, transfers);
    server.serve((tokio::io::stdin(), tokio::io::stdout())).await?.waiting().await?;
    Ok(())
}

struct Customer {
    name: String,
    manager: String,
    contract: Option<VerifiedFile>,
}

/// One user's view of the customers. A customer's id is its place in the list.
struct Session {
    user: String,
    customers: Arc<Mutex<Vec<Customer>>>,
}

#[async_trait]
impl Authorize for Session {
    /// Over HTTP, this would read what the sign-in left in `context.extensions`.
    async fn caller(&self, _: &RequestContext<RoleServer>) -> Result<String, ToolError> {
        Ok(self.user.clone())
    }

    /// Anyone may create a customer. Only its manager may update it.
    async fn permit(&self, caller: &str, _: &str, record: Option<&str>) -> Result<(), ToolError> {
        let Some(id) = record else { return Ok(()) };
        match self.customers.lock().await.get(id.parse::<usize>()?) {
            Some(customer) if customer.manager == caller => Ok(()),
            _ => Err("you may not update this customer".into()),
        }
    }
}

struct Server {
    session: Arc<Session>,
    uploads: UploadTools,
}

impl Server {
    fn new(session: Session, transfers: Transfers) -> Self {
        let session = Arc::new(session);
        let contract = |tool| FileArgument::new(tool, "contract").accept("application/pdf");
        let arguments = [contract("create_customer"), contract("update_customer").for_record("id")];
        Self { uploads: UploadTools::new(transfers, session.clone(), arguments), session }
    }

    async fn save(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<String, ToolError> {
        let argument = |name| request.arguments.as_ref().and_then(|all| all.get(name));
        let name = argument("name").and_then(Value::as_str).ok_or("name is required")?;
        let upload = self.uploads.upload(request, context).await?;
        let Session { user, customers } = &*self.session;
        let id = match &*request.name {
            "create_customer" => {
                let mut customers = customers.lock().await;
                customers.push(Customer {
                    name: name.into(),
                    manager: user.clone(),
                    contract: None,
                });
                customers.len() - 1
            }
            "update_customer" => {
                let id = argument("id").and_then(Value::as_u64).ok_or("id is required")?;
                self.session.permit(user, &request.name, Some(&id.to_string())).await?;
                usize::try_from(id)?
            }
            _ => return Err("no such tool".into()),
        };

        let mut customers = customers.lock().await;
        let customer = customers.get_mut(id).ok_or("no such customer")?;
        customer.name = name.to_owned();
        if let Some(upload) = upload {
            customer.contract = Some(upload.file.clone());
            upload.used().await?;
        }
        let contract = customer.contract.as_ref().map_or("none", VerifiedFile::name);
        Ok(format!("Saved customer {id}, {}. Contract: {contract}", customer.name))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (text, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
        let schema = |properties, required| {
            object(json!({ "type": "object", "properties": properties, "required": required }))
        };
        let create = schema(json!({ "name": text, "contract": text }), json!(["name"]));
        let update =
            schema(json!({ "id": number, "name": text, "contract": text }), json!(["id", "name"]));
        Ok(ListToolsResult::with_all_items(self.uploads.list(vec![
            Tool::new("create_customer", "Adds a customer.", create),
            Tool::new("update_customer", "Changes a customer.", update),
        ])))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some(result) = self.uploads.call(&request, &context).await {
            return Ok(result.into());
        }
        let result = match self.save(&request, &context).await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.to_string())]),
        };
        Ok(result.into())
    }
}

#[cfg(test)]
mod tests {
    use postroom_files::Sha256;
    use rmcp::RoleClient;
    use rmcp::service::RunningService;

    use super::*;

    struct Client(RunningService<RoleClient, ()>);

    impl Client {
        async fn connect(server: Server) -> Self {
            let (near, far) = tokio::io::duplex(1 << 16);
            tokio::spawn(async { server.serve(far).await.unwrap().waiting().await });
            Self(().serve(near).await.unwrap())
        }

        async fn call(&self, tool: &'static str, arguments: Value) -> Result<String, String> {
            let request = CallToolRequestParams::new(tool).with_arguments(object(arguments));
            let result = self.0.call_tool(request).await.unwrap();
            let text = result.content[0].as_text().unwrap().text.clone();
            if result.is_error == Some(true) { Err(text) } else { Ok(text) }
        }

        /// Gets a grant, runs the command that it prints, and returns the upload id.
        async fn upload(&self, tool: &'static str, arguments: Value) -> String {
            let link = self.call(tool, arguments).await.unwrap();
            let file = tempfile::NamedTempFile::with_suffix(".pdf").unwrap();
            std::fs::write(&file, CONTRACT).unwrap();
            let command = link.lines().find(|line| line.starts_with("curl")).unwrap();
            let command = command.replace("FILE", file.path().to_str().unwrap());
            let mut shell = tokio::process::Command::new("sh");
            shell.args(["-c", &command]).env("no_proxy", "127.0.0.1");
            assert!(shell.output().await.unwrap().status.success());
            link.split_whitespace().nth(1).unwrap().to_owned()
        }
    }

    #[tokio::test]
    async fn a_grant_serves_one_caller_tool_and_record() {
        let (folder, customers) = (tempfile::tempdir().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let staging = FolderStaging::new(folder.path(), 1000).unwrap();
        let transfers = Transfers::new(Arc::new(MemoryStore::default()), Arc::new(staging));
        let sign_in = |user: &str| {
            let session = Session { user: user.to_owned(), customers: customers.clone() };
            Client::connect(Server::new(session, transfers.clone()))
        };
        let (ann, bob) = (sign_in("ann").await, sign_in("bob").await);
        let tools = ann.0.list_all_tools().await.unwrap();
        assert_eq!(tools[2].name, "update_customer_upload");
        assert_eq!(tools[2].input_schema["required"], json!(["id"]));

        let id = ann.upload("create_customer_upload", json!({})).await;
        let create = json!({ "name": "Acme", "contract": id });
        assert!(bob.call("create_customer", create.clone()).await.unwrap_err().contains("unknown"));
        assert!(
            ann.call("check_upload", json!({ "uploadId": id }))
                .await
                .unwrap()
                .contains("is complete")
        );
        ann.call("create_customer", create.clone()).await.unwrap();
        assert!(ann.call("create_customer", create).await.unwrap_err().contains("has been used"));
        ann.call("create_customer", json!({ "name": "Birch" })).await.unwrap();

        let refusal = bob.call("update_customer_upload", json!({ "id": 1 })).await;
        assert_eq!(refusal.unwrap_err(), "you may not update this customer");

        let id = ann.upload("update_customer_upload", json!({ "id": 1 })).await;
        let update = |record| json!({ "id": record, "name": "Birch", "contract": id });
        for (tool, record) in [("update_customer", 0), ("create_customer", 1)] {
            assert!(ann.call(tool, update(record)).await.unwrap_err().contains("something else"));
        }
        ann.call("update_customer", update(1)).await.unwrap();
        let customers = customers.lock().await;
        assert_eq!(customers[1].contract.as_ref().unwrap().sha256(), Sha256::of(CONTRACT));
    }

    const CONTRACT: &str = "%PDF-1.7\n";
}
