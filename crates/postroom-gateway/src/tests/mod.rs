//! The gateway's rules for calls and results, with no upstream and no client.

mod mail;
mod placeholders;
mod uploads;

use std::sync::Arc;

use postroom_files::Claim;
use serde_json::{Value, json};

use crate::arguments::prepare;
use crate::catalogue::{Catalogue, Tool};
use crate::grants::Grants;
use crate::incoming::Collector;
use crate::json::Json;
use crate::limits::Budget;
use crate::memory_host::MemoryHost;
use crate::outgoing::{Body, collect};
use crate::results::keep_files;
use crate::{Rules, Upstream};

/// A gateway's parts, in front of a few typical tools.
struct Bench {
    host: Arc<MemoryHost>,
    grants: Grants,
    catalogue: Catalogue,
}

impl Bench {
    fn new(host: MemoryHost) -> Self {
        let tool = |name: &str, properties: Value, required: &[&str]| json!({ "name": name, "inputSchema": { "properties": properties, "required": required } });
        let mut search = tool("search", json!({ "query_base64": {} }), &[]);
        search["annotations"] = json!({ "readOnlyHint": true });
        let customer = json!({ "customer_id": {}, "logo_base64": {}, "filename": {}, "note": {} });
        let page = json!({ "tools": [
            search,
            tool("update_customer", customer, &["customer_id"]),
            tool("write_file", json!({ "path": {}, "content": {} }), &["path", "content"]),
            tool("comment", json!({ "issue_key": {}, "text": {} }), &["issue_key"]),
        ] });
        let tools = Tool::all(&[page.to_string()], &Rules::new("").unwrap()).unwrap();
        let host = Arc::new(host);
        let grants = Grants::new(host.clone(), &Upstream::command("unused".into(), Vec::new()));
        Self { host, grants, catalogue: Catalogue::new(tools, &[]) }
    }

    /// The arguments as the upstream gets them, and the uploads that the call holds.
    async fn prepare(&self, tool: &str, arguments: &str) -> Result<(String, Vec<Claim>), String> {
        let (tool, parsed) = (self.catalogue.tool(tool).unwrap(), Json::parse(arguments).unwrap());
        let prepared = prepare(&self.grants, tool, "its_upload", parsed).await?;
        let body = Body::new(arguments, prepared.splices);
        Ok((collect(body.stream(), 0).await.unwrap(), prepared.uploads))
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, String> {
        let (sent, uploads) = self.prepare(tool, &arguments.to_string()).await?;
        Grants::release(uploads).await;
        Ok(serde_json::from_str(&sent).unwrap())
    }

    /// A tool's result as the client gets it.
    async fn result(&self, result: Value) -> Value {
        let mut collector = Collector::new(Budget::default());
        for piece in json!({ "result": result }).to_string().as_bytes().chunks(64 << 10) {
            collector.push(piece).await.unwrap();
        }
        let response = keep_files(collector.finish().await.unwrap(), &*self.host).await.unwrap();
        let text = response.restore().await.unwrap().into_text();
        serde_json::from_str::<Value>(&text).unwrap()["result"].take()
    }
}

fn base64(bytes: &[u8]) -> String {
    base64_simd::STANDARD.encode_to_string(bytes)
}

fn noise(random: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    std::iter::repeat_with(|| random.u8(..)).take(length).collect()
}
