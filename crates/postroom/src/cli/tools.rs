//! `postroom tools`.

use anstream::println;
use anyhow::Result;
use serde_json::Value;

use crate::settings::Settings;

pub(super) fn list() -> Result<()> {
    for tool in super::connector(Settings::load()?)?.tools() {
        let properties = tool.input_schema.get("properties").and_then(Value::as_object);
        let arguments: Vec<_> =
            properties.into_iter().flat_map(|all| all.keys().cloned()).collect();
        println!("{}({})", tool.name, arguments.join(", "));
        println!("    {}", tool.description.unwrap_or_default());
    }
    Ok(())
}
