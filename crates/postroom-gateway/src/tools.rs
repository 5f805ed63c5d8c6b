//! The gateway's part in `tools/list` and `tools/call`.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::arguments::{self, Prepared, may_hold_file};
use crate::catalogue::{Catalogue, PREFIX, SIBLING_SUFFIX, Tool};
use crate::grants::{CHECK_UPLOAD, CREATE_LINK, Grants, sentence};
use crate::json::Json;
use crate::outgoing::Outgoing;
use crate::request::Request;
use crate::rpc::{self, Envelope, Meta};
use crate::upstream::Connection;
use crate::{Fault, Host, Rules, Upstream, listing, locked, splice};

pub(crate) struct Tools {
    pub(crate) grants: Grants,
    connection: Arc<Connection<Request>>,
    is_http: bool,
    rules: Rules,
    /// The usual names of the gateway's own tools.
    own: Vec<String>,
    catalogue: Mutex<Option<Arc<Catalogue>>>,
}

/// What becomes of a call.
pub(crate) enum Handled {
    /// It goes to the upstream.
    Prepared(Prepared),
    /// It was for the gateway, and this is the tool's result.
    Answered(Value),
}

impl Tools {
    pub(crate) fn new(
        upstream: &Upstream,
        connection: Arc<Connection<Request>>,
        rules: Rules,
        host: Arc<dyn Host>,
    ) -> Self {
        let mut own = vec![CREATE_LINK.to_owned(), CHECK_UPLOAD.to_owned()];
        own.extend(host.tools().iter().filter_map(|tool| Some(tool.get("name")?.as_str()?.into())));
        let (grants, is_http) = (Grants::new(host, upstream), upstream.is_http());
        Self { grants, connection, is_http, rules, own, catalogue: Mutex::default() }
    }

    /// Any other call goes on unread, and with no need for the tool list.
    pub(crate) fn needs_a_look(&self, call: &Outgoing, envelope: &Envelope<'_>) -> bool {
        let name = call.subject.as_deref().unwrap_or_default();
        name.ends_with(SIBLING_SUFFIX)
            || name.starts_with(PREFIX)
            || self.own.iter().any(|own| own == name)
            || self.rules.own.iter().any(|rule| rule.tool == name)
            || (self.is_http && call.meta.revision().is_some())
            || envelope.params().arguments.is_some_and(|raw| may_hold_file(raw.get()))
    }

    /// Runs or prepares the call that is written as `text`. An error is the text of a refusal.
    pub(crate) async fn handle(&self, text: &str, call: &mut Outgoing) -> Result<Handled, String> {
        let name = call.subject.as_deref().unwrap_or_default();
        let message = Json::parse(text).ok_or("the call cannot be read.")?;
        let arguments = message.at(["params", "arguments"]).unwrap_or(Json::EMPTY);

        // A grant is made only for a tool that the upstream offers at this moment.
        let may_grant =
            name.ends_with(CREATE_LINK) || (name.ends_with(SIBLING_SUFFIX) && name != CHECK_UPLOAD);
        let catalogue = match self.catalogue(&call.meta, may_grant).await {
            Err(Fault::Refused { .. }) => Arc::new(Catalogue::new(Vec::new(), &self.own)),
            listed => listed.map_err(sentence)?,
        };
        if let Some(result) = self.own_tool(&catalogue, name, arguments).await {
            return Ok(Handled::Answered(result));
        }

        let unlisted = Tool::unlisted(name);
        let tool = catalogue.tool(name).unwrap_or(&unlisted);
        call.mirrored = tool.mirrored(arguments);
        let prepared = arguments::prepare(&self.grants, tool, catalogue.granting(tool), arguments);
        prepared.await.map(Handled::Prepared)
    }

    /// A response to `tools/list`, with the gateway's tools in it.
    pub(crate) async fn extend(
        &self,
        response: String,
        is_first_page: bool,
        meta: &Meta,
    ) -> Result<String, Fault> {
        let Some(page) = Json::parse(&response).and_then(|all| all.get("result")) else {
            return Ok(response);
        };
        let catalogue = if is_first_page && listing::is_last(page) {
            self.learn(&[page.raw()])?
        } else {
            // A name can be chosen only when all the names on later pages are known.
            self.catalogue(meta, is_first_page).await?
        };
        Ok(splice::apply(&response, listing::extend(page, &catalogue, self.grants.host.tools())))
    }

    /// The upstream's list has changed.
    pub(crate) fn forget(&self) {
        *locked(&self.catalogue) = None;
    }

    async fn own_tool(
        &self,
        catalogue: &Catalogue,
        name: &str,
        arguments: Json<'_>,
    ) -> Option<Value> {
        let grants = &self.grants;
        let outcome = match (catalogue.parent_of(name), catalogue.usual_name(name)) {
            (Some(parent), _) => grants.for_field(catalogue, parent, arguments).await,
            (_, Some(CREATE_LINK)) => grants.for_tool(catalogue, arguments).await,
            (_, Some(CHECK_UPLOAD)) => grants.check(arguments).await,
            (_, Some(usual)) => {
                let Ok(arguments) = serde_json::from_str(arguments.raw()) else {
                    let refusal = "the arguments must be an object, and their text whole Unicode.";
                    return Some(rpc::tool_result(Err(refusal.into())));
                };
                return Some(grants.host.call(usual, arguments).await);
            }
            (None, None) => return None,
        };
        Some(rpc::tool_result(outcome))
    }

    async fn catalogue(&self, meta: &Meta, fresh: bool) -> Result<Arc<Catalogue>, Fault> {
        let known = if fresh { None } else { locked(&self.catalogue).clone() };
        match known {
            Some(known) => Ok(known),
            None => self.learn(&self.connection.tool_pages(meta).await?),
        }
    }

    fn learn(&self, pages: &[impl AsRef<str>]) -> Result<Arc<Catalogue>, Fault> {
        let catalogue = Catalogue::new(Tool::all(pages, &self.rules)?, &self.own);
        Ok(locked(&self.catalogue).insert(Arc::new(catalogue)).clone())
    }
}
