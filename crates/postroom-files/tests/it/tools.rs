//! A server whose one tool takes files in several places.

use std::sync::Arc;

use futures_util::future::join_all;
use postroom_files::*;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Tool, object,
};
use rmcp::service::{RequestContext, RunningService};
use rmcp::{ErrorData, RoleClient, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use crate::site::{Site, send};

struct Anyone;

#[async_trait]
impl Authorize for Anyone {
    async fn caller(&self, _: &RequestContext<RoleServer>) -> Result<String, ToolError> {
        Ok("ann".into())
    }

    async fn permit(&self, _: &str, _: &str, _: Option<&str>) -> Result<(), ToolError> {
        Ok(())
    }
}

fn upload_tools(site: &Site) -> UploadTools {
    let fields = ["contract", "brand.logo", "scans", "notes[].file"];
    let arguments = fields.map(|field| FileArgument::new("save", field).for_record("customer.id"));
    UploadTools::new(site.transfers.clone(), Arc::new(Anyone), arguments)
}

struct Server(UploadTools);

impl Server {
    async fn save(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<String, ToolError> {
        let uploads = if request.arguments.as_ref().unwrap().contains_key("asOne") {
            self.0.upload(request, context).await?.into_iter().collect()
        } else {
            self.0.uploads(request, context).await?
        };
        let mut lines = Vec::new();
        for upload in uploads {
            lines.push(format!("{}={}", upload.path, upload.file.name()));
            upload.used().await?;
        }
        Ok(lines.join(" "))
    }
}

impl ServerHandler for Server {
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some(result) = self.0.call(&request, &context).await {
            return Ok(result.into());
        }
        let text = self.save(&request, &context).await.unwrap_or_else(|no| format!("No: {no}"));
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }
}

struct Client(RunningService<RoleClient, ()>);

impl Client {
    async fn connect(site: &Site) -> Self {
        let (server, (near, far)) = (Server(upload_tools(site)), tokio::io::duplex(1 << 16));
        tokio::spawn(async { server.serve(far).await.unwrap().waiting().await });
        Self(().serve(near).await.unwrap())
    }

    async fn call(&self, tool: &'static str, arguments: Value) -> String {
        let request = CallToolRequestParams::new(tool).with_arguments(object(arguments));
        self.0.call_tool(request).await.unwrap().content[0].as_text().unwrap().text.clone()
    }

    async fn save(&self, mut files: Value) -> String {
        files["customer"] = json!({ "id": 7 });
        self.call("save", files).await
    }

    async fn upload(&self, field: &str, name: &str) -> String {
        let link = self.call("save_upload", json!({ "field": field, "customer.id": 7 })).await;
        let (page, ticket) = link.split_whitespace().find_map(|word| word.split_once('#')).unwrap();
        let headers = format!("X-Upload-Ticket: {ticket}\r\nContent-Length: 1\r\n");
        assert_eq!(send("PUT", &format!("{page}/{name}"), &headers, "x").await.0, 200);
        page.rsplit('/').next().unwrap().to_owned()
    }
}

#[test]
fn the_sibling_takes_the_field_and_a_record_at_any_depth() {
    let schema = json!({
        "properties": { "customer": { "$ref": "#/$defs/Customer" } },
        "$defs": { "Customer": { "properties": { "id": { "type": "integer" } } } },
    });
    let tools = upload_tools(&Site::new()).list(vec![Tool::new("save", "Saves.", object(schema))]);
    let sibling = &tools[0].input_schema;
    assert_eq!(sibling["required"], json!(["field", "customer.id"]));
    assert_eq!(sibling["properties"]["field"]["enum"][3], "notes[].file");
    assert_eq!(sibling["properties"]["customer.id"], json!({ "type": "integer" }));
}

#[tokio::test]
async fn every_file_field_gets_its_own_grant_and_none_is_dropped() {
    let site = Site::new();
    let client = Client::connect(&site).await;
    assert!(client.call("save_upload", json!({ "customer.id": 7 })).await.contains("brand.logo"));
    let (contract, logo) =
        (client.upload("contract", "c").await, client.upload("brand.logo", "l").await);
    let scans = [client.upload("scans", "s1").await, client.upload("scans", "s2").await];
    let note = client.upload("notes[].file", "n").await;

    for (files, cause) in [
        (
            json!({ "contract": contract, "brand": { "logo": note } }),
            "brand.logo: this upload was granted for something else",
        ),
        (json!({ "scans": [scans[0], scans[0]] }), "scans[1] repeats scans[0]"),
        (
            json!({ "asOne": true, "contract": contract, "brand": { "logo": logo } }),
            "leave brand.logo out",
        ),
    ] {
        let refusal = client.save(files).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
    let notes = json!([{ "file": "" }, { "file": note }]);
    let files =
        json!({ "contract": contract, "brand": { "logo": logo }, "scans": scans, "notes": notes });
    assert_eq!(
        client.save(files).await,
        "contract=c brand.logo=l scans[0]=s1 scans[1]=s2 notes[1].file=n"
    );
    assert_eq!(site.staged(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_three_calls_at_once_gets_the_upload() {
    let site = Site::new();
    let client = Client::connect(&site).await;
    let files = json!({ "asOne": true, "contract": client.upload("contract", "c").await });
    let results = join_all([(); 3].map(|()| client.save(files.clone()))).await;
    assert_eq!(results.iter().filter(|result| *result == "contract=c").count(), 1, "{results:?}");
}

#[test]
fn a_reference_that_is_used_many_times_does_not_multiply_its_size() {
    let uses = (0..5000).map(|number| (number.to_string(), json!({ "$ref": "#/$defs/Long" })));
    let long = json!({ "description": "x".repeat(500_000) });
    let root = json!({ "properties": Value::Object(uses.collect()), "$defs": { "Long": long } });
    let schema = schema::Schema::of(&root);
    assert!(schema.properties.len() < 10 && schema.size() < 5 << 20);
}
