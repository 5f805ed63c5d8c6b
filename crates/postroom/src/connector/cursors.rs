//! Cursors: a short handle for all that is needed to go on with a long result.

use std::any::Any;
use std::sync::PoisonError;
use std::time::Duration;

use postroom_files::{Handle, HandleKind};
use postroom_state::Memo;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Connector;
use crate::Refusal;

#[derive(Serialize, Deserialize)]
struct Cursor {
    tool: String,
    place: serde_json::Value,
}

impl Memo for Cursor {
    const KIND: &'static str = "cursor";
    const LIFETIME: Duration = Duration::from_secs(60 * 60);
}

impl Connector {
    /// The line that ends a result of `tool` which goes on at `place`.
    pub(crate) async fn cursor_line(
        &self,
        tool: &str,
        place: &impl Serialize,
    ) -> Result<String, Refusal> {
        let place = serde_json::to_value(place).map_err(postroom_state::Error::from)?;
        let handle = Handle::random(HandleKind::Cursor);
        self.state.remember(&[handle.as_str()], &Cursor { tool: tool.to_owned(), place }).await?;
        Ok(format!("cursor: {handle}"))
    }

    /// Keeps work that the next page would have to do again, in place of any that was kept before.
    pub(crate) fn set_aside(&self, work: impl Any + Send) {
        *self.set_aside.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(work));
    }

    pub(crate) fn take_up<T: Any>(&self) -> Option<T> {
        let work = self.set_aside.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        work.downcast().ok().map(|work| *work)
    }

    pub(crate) async fn resume<T: DeserializeOwned>(
        &self,
        tool: &str,
        typed: &str,
    ) -> Result<T, Refusal> {
        let typed = typed.trim().trim_start_matches("cursor:");
        let handle = Handle::parse_as(HandleKind::Cursor, typed)
            .map_err(|e| Refusal::from(e).about("cursor"))?;
        let cursor = self
            .state
            .recall::<Cursor>(handle.as_str())
            .await?
            .filter(|cursor| cursor.tool == tool);
        cursor.and_then(|cursor| serde_json::from_value(cursor.place).ok()).ok_or_else(|| {
            Refusal::new(format!(
                "this cursor has expired, or is not from {tool}. Call it again without one."
            ))
        })
    }
}
