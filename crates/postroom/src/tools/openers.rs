//! The two tools that open a reference. They need no mailbox, so the gateway offers them too.

use rmcp::model::{self, JsonObject};

use super::attachment::ReadAttachment;
use super::files::CreateDownloadLink;
use super::{Entry, Reply, Tool, arguments};
use crate::{Connector, Refusal};

impl Connector {
    pub(crate) fn openers(&self) -> [model::Tool; 2] {
        [Entry::of::<ReadAttachment>(), Entry::of::<CreateDownloadLink>()]
            .map(|tool| tool.listing(self))
    }

    pub(crate) async fn call_opener(
        &self,
        name: &str,
        typed: JsonObject,
    ) -> Result<Reply, Refusal> {
        let gauge = crate::call::gauge_for(&crate::hosts::UNKNOWN);
        if name == ReadAttachment::NAME {
            parse::<ReadAttachment>(typed)?.read(self, gauge).await
        } else {
            parse::<CreateDownloadLink>(typed)?.create(self, gauge).await
        }
    }
}

fn parse<T: Tool>(mut typed: JsonObject) -> Result<T, Refusal> {
    arguments::conform(&mut typed, &arguments::schema_of::<T>(), "")?;
    serde_json::from_value(typed.into()).map_err(|error| Refusal::new(format!("{error}.")))
}
