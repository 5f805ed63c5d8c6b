//! Takes the files out of a tool's result, and leaves references.

mod finding;
mod keeping;

use tokio::task::spawn_blocking;

use self::finding::{Found, SHORTEST_LINE};
use self::keeping::Keeper;
use crate::incoming::{Incoming, has_run};
use crate::json::Json;
use crate::splice::{self, Splice};
use crate::{Fault, Host, rpc};

/// Replaces each file in a response. All else stays as it was written, and so does its shape.
pub(crate) async fn keep_files(response: Incoming, host: &dyn Host) -> Result<Incoming, Fault> {
    let (mut response, found) = if response.permit.is_some() {
        // Searching megabytes would hold up other calls.
        spawn_blocking(|| search(response)).await.map_err(std::io::Error::from)?
    } else {
        search(response)
    };
    let (mut keeper, mut splices) = (Keeper::new(host, &response), Vec::new());
    for one in found {
        splices.extend(keeper.replace(one).await);
    }
    if !splices.is_empty() {
        response.text = splice::apply(&response.text, splices);
    }
    Ok(response)
}

/// Adds a block of text to a tool's result.
pub(crate) fn add_note(response: &mut String, note: &str) {
    let content = tool_result(response).and_then(|result| result.get("content"));
    if let Some(blocks) = content.filter(|blocks| blocks.raw().starts_with('[')) {
        *response =
            splice::apply(response, vec![blocks.append(&rpc::text_block(note).to_string())]);
    }
}

/// Whether a response says that the server has taken the call: it went well, or goes on as a task.
pub(crate) fn is_success(response: &str) -> bool {
    let Some(result) = tool_result(response) else { return false };
    let Some(blocks) = result.get("content") else {
        return result.get("task").unwrap_or(result).get("taskId").is_some();
    };
    let is_set =
        |value: Option<Json<'_>>| value.is_some_and(|it| !matches!(it.raw(), "null" | "false"));
    // Some servers, redmine-mcp-server among them, report a failure only in their own words.
    let tells_of_failure = |text: &str| {
        text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("error"))
            || Json::parse(text).is_some_and(|inner| is_set(inner.get("error")))
    };
    let mut texts = blocks.items().filter_map(|block| block.get("text")?.text());
    !is_set(result.get("isError")) && !texts.any(|text| tells_of_failure(&text))
}

fn search(response: Incoming) -> (Incoming, Vec<Splice<Found>>) {
    let text = &response.text;
    // Base64 in lines is found by its first line.
    if !text.contains("\"blob\"") && !text.contains("\"image\"") && !has_run(text, SHORTEST_LINE) {
        return (response, Vec::new());
    }
    let found = tool_result(text).map(finding::find).unwrap_or_default();
    (response, found)
}

/// A finished task holds the tool's result.
fn tool_result(response: &str) -> Option<Json<'_>> {
    let result = Json::parse(response)?.get("result")?;
    Some(result.get("taskId").and_then(|_| result.get("result")).unwrap_or(result))
}
