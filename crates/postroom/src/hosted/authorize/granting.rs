//! From a filled-in form to a consent, and to the code that the app trades for its tokens.

use std::sync::Arc;

use oauth_as::{ScopeSet, UserApproval};
use postroom_files::Sha256;
use serde::{Deserialize, Serialize};

use super::{AppRequest, pages};
use crate::hosted::Service;
use crate::hosted::consent::{Consent, Permission};
use crate::hosted::front::Caller;
use crate::hosted::oauth::scope_of;
use crate::hosted::oauth_store::CODE_KEPT_FOR;
use crate::hosted::page::{Fields, Page};
use crate::hosted::rejection::Rejection;
use crate::hosted::sealing::{Slot, random_hex};
use crate::hosted::sign_in::{Person, SignIn};
use crate::hosted::wording::{allows_all, recipients};
use crate::settings::{Access, SendTo};

/// What follows a form.
pub(super) enum Next {
    /// The address that takes the person back to the app.
    Return(String),
    Ask(Page),
}

/// A consent whose code waits until the person has seen the same app's wider ones.
#[derive(Serialize, Deserialize)]
struct Pending {
    /// The digest of the app's request, so that no other request can claim the consent.
    request: Sha256,
    consent: String,
    access: Access,
    wider: Vec<String>,
}

impl AppRequest {
    pub(super) async fn grant(
        &self,
        service: &Service,
        caller: Caller,
        form: &mut Fields,
    ) -> Result<Next, Rejection> {
        let access = Access::named(form.get("access")).unwrap_or(Access::Read).min(self.ceiling);
        // The page hides the list unless sending is picked.
        let list = if access == Access::Send { list_in(form)? } else { None };
        check_within(list.as_ref(), &service.settings.policy.send_to, "This service")?;
        let SignIn { person, holdings, zone } = service.sign_in(caller, form, Some(access)).await?;

        let app = format!("{} ({})", self.app, self.destination());
        let send_to = list.as_ref().and_then(SendTo::text);
        let mut permission = Permission { send_to, zone, ..Permission::new(&app, access) };
        let (owner, login) = match person {
            Person::Operator(token) => {
                check_within(list.as_ref(), &token.detail.list(), "This token")?;
                permission.access = access.min(token.detail.access);
                permission.send_to = permission.send_to.or(token.detail.send_to);
                permission.through = Some(token.id);
                (String::new(), None)
            }
            Person::Member(_, id) => (id, None),
            Person::Guest(identity, login, guests) => {
                let id = guests.into_iter().next().unwrap_or_else(random_hex::<16>);
                identity.assign_to(&service.state.of(&id)).await?;
                let sealed = service.key.seal(&id, &login).map_err(|_| Rejection::Failed)?;
                (id, Some(sealed))
            }
        };

        let state = service.state.of(&owner);
        if state.consents::<Permission>().await?.len() >= MOST_APPS {
            return Err(Rejection::Incomplete(format!(
                "This mailbox has {MOST_APPS} apps connected, which is the most that it can have. Disconnect some at {}, and try again.",
                service.site.at("/account")
            )));
        }
        let mut wider = holdings.apps(&service.state).await?;
        wider.retain(|earlier| permission.narrows(&earlier.detail));
        let consent = permission.give(&state, login.as_deref(), CODE_KEPT_FOR).await?;
        if wider.is_empty() {
            return self.issue_code(service, consent, permission.access).await;
        }
        let pending = Pending {
            request: self.digest,
            consent,
            access: permission.access,
            wider: wider.iter().map(|earlier| earlier.id.clone()).collect(),
        };
        let secret = random_hex::<32>();
        Slot::of(PENDING, &secret).put(&state, &pending, CODE_KEPT_FOR).await?;
        Ok(Next::Ask(pages::wider_consents(service, self, &permission, &wider, &secret)))
    }

    /// Acts on the answer to [`pages::wider_consents`].
    pub(super) async fn confirm(
        &self,
        service: &Arc<Service>,
        form: &Fields,
    ) -> Result<Next, Rejection> {
        let pending: Option<Pending> =
            Slot::of(PENDING, form.get("pending")).take(&service.state).await?;
        let late = || Rejection::Incomplete("That page has expired. Sign in again.".into());
        let pending = pending.filter(|pending| pending.request == self.digest).ok_or_else(late)?;
        let consent: Consent = service.state.consent(&pending.consent).await?.ok_or_else(late)?;
        if form.get("decision") == "deny" {
            service.disconnect(consent).await?;
            return Ok(self.denied());
        }
        for id in pending.wider.iter().filter(|id| form.get(&format!("keep-{id}")).is_empty()) {
            if let Some(earlier) = service.state.consent(id).await? {
                service.disconnect(earlier).await?;
            }
        }
        self.issue_code(service, pending.consent, pending.access).await
    }

    pub(super) fn denied(&self) -> Next {
        Next::Return(self.request.denied().location())
    }

    async fn issue_code(
        &self,
        service: &Service,
        consent: String,
        access: Access,
    ) -> Result<Next, Rejection> {
        let mut request = self.request.clone();
        request.scope = ScopeSet::from_tokens(scope_of(access)).map_err(|_| Rejection::Failed)?;
        let approval = UserApproval::granted(&request, consent);
        let code = service.oauth.server.issue_authorization_code(approval).await;
        Ok(Next::Return(code.map_err(|_| Rejection::Failed)?.location(&request.redirect_uri)))
    }
}

impl Permission {
    /// Whether `earlier` lets the same app do something that this does not.
    fn narrows(&self, earlier: &Self) -> bool {
        // An assistant may hold a token, so one ends only the apps that signed in with it.
        let is_own = self.through.is_none() || self.through == earlier.through;
        let mails_more =
            earlier.access == Access::Send && !allows_all(&self.list(), &earlier.list());
        self.app == earlier.app && is_own && (earlier.access > self.access || mails_more)
    }
}

/// Who may be mailed. People write `*@example.org` for a whole domain, and mean no other pattern.
fn list_in(form: &Fields) -> Result<Option<SendTo>, Rejection> {
    let typed = form.get("send_to");
    if typed.is_empty() {
        return Ok(None);
    }
    let entries = typed.split([',', ';', ' ']).map(|entry| match entry.strip_prefix('*') {
        Some(domain) if domain.starts_with('@') => domain,
        _ => entry,
    });
    let list = entries.collect::<Vec<_>>().join(",");
    match SendTo::parse(&list) {
        Some(parsed) if !list.contains('*') => Ok(Some(parsed)),
        _ => Err(Rejection::Incomplete(
            "Write who may be mailed as whole addresses or domains, such as sam@example.com, @example.org."
                .into(),
        )),
    }
}

/// A list that names more than `bound` allows would promise what cannot hold.
fn check_within(list: Option<&SendTo>, bound: &SendTo, whose: &str) -> Result<(), Rejection> {
    if list.is_some_and(|list| !allows_all(bound, list)) {
        let allowed = recipients(bound, &SendTo::default());
        return Err(Rejection::Incomplete(format!("{whose} may mail only {allowed}.")));
    }
    Ok(())
}

const PENDING: &str = "pending";
/// Each can hold connections and a download.
const MOST_APPS: usize = 100;
