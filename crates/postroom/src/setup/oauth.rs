//! Signing in to a mail provider with the person's own OAuth client, and staying signed in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use axum::extract::Query;
use oauth2::basic::{BasicClient, BasicTokenResponse};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    DeviceAuthorizationUrl, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse,
    PkceCodeChallenge, RedirectUrl, RefreshToken, Scope, StandardDeviceAuthorizationResponse,
    TokenResponse, TokenUrl,
};
use rustls::ClientConfig;
use serde::{Deserialize, Serialize};

/// What the person has granted to a client.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Consent {
    pub(crate) client_id: String,
    /// Google gives desktop clients one, though it is no secret there.
    pub(crate) client_secret: Option<String>,
    pub(crate) token_url: String,
    pub(crate) refresh_token: String,
}

type Client =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

impl Consent {
    /// Has the person enter a code on any device (RFC 8628), and gives an access token.
    pub(crate) async fn by_device(
        &mut self,
        device_url: &str,
        scopes: &[&str],
        tls: &Arc<ClientConfig>,
        say: impl Fn(&str),
    ) -> Result<String> {
        let (http, url) = (Http::new(tls)?, DeviceAuthorizationUrl::new(device_url.into())?);
        let (send, client) = (
            |request| http.clone().send(request),
            self.client()?.set_device_authorization_url(url),
        );
        let asking = client
            .exchange_device_code()
            .add_scopes(scopes.iter().map(|scope| Scope::new((*scope).into())));
        let code: StandardDeviceAuthorizationResponse = asking.request_async(&send).await?;
        say(&format!(
            "Open {} and enter the code {}",
            code.verification_uri().as_str(),
            code.user_code().secret()
        ));
        let tokens = client.exchange_device_access_token(&code).request_async(
            &send,
            tokio::time::sleep,
            None,
        );
        self.accept(&tokens.await?).map(|(token, _)| token)
    }

    /// Has the person's browser come back to this computer (RFC 8252), and gives an access token.
    pub(crate) async fn by_redirect(
        &mut self,
        auth_url: &str,
        scopes: &[&str],
        tls: &Arc<ClientConfig>,
        say: impl Fn(&str),
    ) -> Result<String> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let redirect = RedirectUrl::new(format!("http://{}/", listener.local_addr()?))?;
        let client =
            self.client()?.set_auth_uri(AuthUrl::new(auth_url.into())?).set_redirect_uri(redirect);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = scopes.iter().map(|scope| Scope::new((*scope).into()));
        let (url, state) = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(scopes)
            .set_pkce_challenge(challenge)
            .url();
        say(&format!("Open this in a browser on this computer:\n{url}"));

        let code =
            tokio::time::timeout(SIGN_IN_PATIENCE, redirected(listener, state.into_secret()));
        let code =
            AuthorizationCode::new(code.await.context("nobody signed in within ten minutes")??);
        let http = Http::new(tls)?;
        let send = |request| http.clone().send(request);
        let tokens =
            client.exchange_code(code).set_pkce_verifier(verifier).request_async(&send).await?;
        self.accept(&tokens).map(|(token, _)| token)
    }

    /// A new access token, and until when it will do. The refresh token may change.
    pub(crate) async fn refresh(&mut self, tls: &Arc<ClientConfig>) -> Result<(String, Instant)> {
        let (http, client, token) =
            (Http::new(tls)?, self.client()?, RefreshToken::new(self.refresh_token.clone()));
        let send = |request| http.clone().send(request);
        let tokens = client.exchange_refresh_token(&token).request_async(&send).await;
        self.accept(&tokens.context("the sign-in could not be renewed")?)
    }

    fn client(&self) -> Result<Client> {
        let client = BasicClient::new(ClientId::new(self.client_id.clone()));
        let client = client
            .set_auth_type(AuthType::RequestBody)
            .set_token_uri(TokenUrl::new(self.token_url.clone())?);
        Ok(self.client_secret.iter().fold(client, |client, secret| {
            client.set_client_secret(ClientSecret::new(secret.clone()))
        }))
    }

    fn accept(&mut self, tokens: &BasicTokenResponse) -> Result<(String, Instant)> {
        if let Some(token) = tokens.refresh_token() {
            self.refresh_token.clone_from(token.secret());
        }
        anyhow::ensure!(
            !self.refresh_token.is_empty(),
            "the provider gave no refresh token, so the sign-in would not last"
        );
        let lifetime =
            tokens.expires_in().unwrap_or_default().min(LONGEST_TRUSTED).saturating_sub(MARGIN);
        Ok((tokens.access_token().secret().clone(), Instant::now() + lifetime))
    }
}

#[derive(Deserialize)]
struct Redirect {
    state: String,
    code: Option<String>,
    error: Option<String>,
}

/// The code in the first request that carries `state`.
async fn redirected(listener: tokio::net::TcpListener, state: String) -> Result<String> {
    let (sender, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    let arrive = move |Query(redirect): Query<Redirect>| async move {
        match redirect.state == state && sender.send(redirect).is_ok() {
            true => "You can close this tab, and go back to the terminal.",
            false => "This is not the sign-in that postroom is waiting for.",
        }
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/", axum::routing::get(arrive)))
            .into_future(),
    );
    let Redirect { code, error, .. } = arrivals.recv().await.context("the listener stopped")?;
    code.ok_or_else(|| anyhow!("the provider answered: {}", error.unwrap_or_default()))
}

/// oauth2's own client is an older reqwest, and would follow redirects with the secrets.
#[derive(Clone)]
struct Http(reqwest::Client);

impl Http {
    fn new(tls: &ClientConfig) -> reqwest::Result<Self> {
        let builder =
            reqwest::Client::builder().tls_backend_preconfigured(tls.clone()).https_only(true);
        builder
            .redirect(reqwest::redirect::Policy::none())
            .timeout(Duration::from_secs(20))
            .build()
            .map(Self)
    }

    async fn send(self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut answer = self.0.execute(request.try_into()?).await?;
        let mut response = HttpResponse::default();
        (*response.status_mut(), *response.headers_mut()) =
            (answer.status(), answer.headers().clone());
        while let Some(chunk) = answer.chunk().await? {
            if response.body().len() + chunk.len() > LARGEST_ANSWER {
                return Err(HttpError::TooLarge);
            }
            response.body_mut().extend(chunk);
        }
        Ok(response)
    }
}

#[derive(Debug, thiserror::Error)]
enum HttpError {
    #[error(transparent)]
    Transport(#[from] reqwest::Error),
    #[error("the provider's answer is larger than 1 MiB")]
    TooLarge,
}

const LARGEST_ANSWER: usize = 1 << 20;
const SIGN_IN_PATIENCE: Duration = Duration::from_secs(600);
/// This clock stands still while a laptop sleeps, so a token is not kept for long.
const LONGEST_TRUSTED: Duration = Duration::from_secs(120);
const MARGIN: Duration = Duration::from_secs(60);
