//! What a grant is bound to, and how often its upload can be used.

use std::sync::Arc;

use futures_util::future::join_all;
use postroom_files::{FolderStaging, Handle, MemoryStore, Spool, Terms, Transfers};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Bench;
use crate::Host;
use crate::grants::Grants;
use crate::json::Json;
use crate::memory_host::MemoryHost;
use crate::results::is_success;

fn bench() -> (Bench, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let staging = Arc::new(FolderStaging::new(folder.path(), 1 << 20).unwrap());
    let transfers = Transfers::new(Arc::new(MemoryStore::default()), staging)
        .with_public_url(&"https://files.example.test".parse().unwrap());
    (Bench::new(MemoryHost { transfers: Some(transfers), ..MemoryHost::default() }), folder)
}

impl Bench {
    /// The terms of the grant that `tool`'s sibling makes, or `create_upload_link` if it has none.
    async fn terms(&self, tool: &str, arguments: Value) -> Result<Terms, String> {
        let (tool, arguments) = (self.catalogue.tool(tool).unwrap(), arguments.to_string());
        let arguments = Json::parse(&arguments).unwrap();
        let link = match tool.sibling {
            Some(_) => self.grants.for_field(&self.catalogue, tool, arguments).await?,
            None => self.grants.for_tool(&self.catalogue, arguments).await?,
        };
        let id = link.split_whitespace().find_map(|word| Handle::parse(word).ok()).unwrap();
        Ok(self.host.transfers()?.grant("", &id).await.unwrap().terms)
    }

    async fn upload(&self, tool: &str, arguments: Value) -> Handle {
        let terms = self.terms(tool, arguments).await.unwrap();
        let file = Spool::from_bytes(b"hi", "a.txt", None).await.unwrap();
        self.host.transfers().unwrap().deposit(terms, &[file]).await.unwrap().grant.id
    }
}

#[tokio::test]
async fn with_no_rule_the_ids_that_are_given_bind() {
    let (bench, _folder) = bench();
    let call = async |id: u32, upload: &Handle| {
        bench.call("update_customer", json!({ "customer_id": id, "logo_base64": upload })).await
    };
    let bound = bench.upload("update_customer", json!({ "customer_id": "7" })).await;
    assert!(call(8, &bound).await.unwrap_err().contains("customer_id 7, not for"));
    call(7, &bound).await.unwrap();
    call(8, &bench.upload("update_customer", json!({})).await).await.unwrap();

    let record = json!({ "tool": "comment", "record": { "issue_key": "A-1" } });
    let text = format!("text:{}", bench.upload("comment", record).await);
    let refusal = bench.call("comment", json!({ "issue_key": "A-2", "text": text })).await;
    assert!(refusal.unwrap_err().contains("issue_key A-1, not for"));
    bench.call("comment", json!({ "issue_key": "A-1", "text": text })).await.unwrap();
}

#[tokio::test]
async fn only_an_argument_that_a_host_adds_is_ignored() {
    let (bench, _folder) = bench();
    assert!(bench.terms("update_customer", json!({ "added": true })).await.is_ok());
    let refusal = bench.terms("update_customer", json!({ "other": true })).await.unwrap_err();
    assert_eq!(refusal, "there is no `other`. It takes customer_id, field, minutes.");
}

#[tokio::test]
async fn a_text_field_is_granted_only_text() {
    let (bench, _folder) = bench();
    assert!(bench.terms("write_file", json!({ "path": "a" })).await.unwrap().text_only);
    assert!(!bench.terms("update_customer", json!({})).await.unwrap().text_only);
}

#[tokio::test]
async fn one_call_at_a_time_holds_an_upload() {
    let (bench, _folder) = bench();
    let upload = bench.upload("update_customer", json!({})).await;
    let refused = json!({ "logo_base64": upload, "note": upload });
    assert!(bench.call("update_customer", refused).await.is_err());

    let call = json!({ "logo_base64": upload }).to_string();
    let racing = join_all([(); 3].map(|()| bench.prepare("update_customer", &call))).await;
    let mut winners: Vec<_> = racing.into_iter().flatten().collect();
    assert_eq!(winners.len(), 1);
    Grants::release(winners.remove(0).1).await;

    Grants::spend(bench.prepare("update_customer", &call).await.unwrap().1).await;
    assert!(bench.prepare("update_customer", &call).await.err().unwrap().contains("been used"));
}

#[test]
fn a_call_that_is_taken_spends_its_upload() {
    let said = |text: &str| json!({ "result": { "content": [{ "type": "text", "text": text }] } });
    for (response, is_taken) in [
        (said("Saved"), true),
        (said(r#"{"error":null}"#), true),
        (json!({ "result": { "task": { "taskId": "1" } } }), true),
        (said("Error: no such record"), false),
        (said(r#"{"error":"no such record"}"#), false),
        (json!({ "result": { "content": [], "isError": true } }), false),
        (json!({ "result": { "resultType": "input_required" } }), false),
        (json!({ "error": { "code": -32602 } }), false),
    ] {
        assert_eq!(is_success(&response.to_string()), is_taken, "{response}");
    }
}
