//! The exchanges with an OpenID Connect provider.

use super::person::{Claims, Person};
use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use openidconnect::{
    AccessToken, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
    SubjectIdentifier, TokenResponse,
    core::{CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreProviderMetadata, CoreUserInfoClaims},
};
use serde::{Deserialize, Serialize};
use url::Url;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// The operator names it, so unlike a tenant's URL it may be on the private network.
pub struct Provider {
    issuer: IssuerUrl,
    id: ClientId,
    secret: Option<ClientSecret>,
    http: reqwest::Client,
}

/// What ties the provider's answer to the attempt that asked for it.
#[derive(Serialize, Deserialize)]
pub(super) struct Proofs {
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

impl Provider {
    pub fn new(issuer: String, id: String, secret: Option<String>) -> Result<Self> {
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(std::time::Duration::from_secs(10))
            .build()?;
        Ok(Self {
            issuer: IssuerUrl::new(issuer).context("--oidc-issuer is not a URL")?,
            id: ClientId::new(id),
            secret: secret.map(ClientSecret::new),
            http,
        })
    }

    /// Where to send the browser, and the state with which it must come back.
    pub(super) async fn begin(&self, callback: &str) -> Result<(Url, String, Proofs)> {
        let metadata = self.discover().await?;
        // Entra names its members only under `profile`. Others refuse a scope that their client was not given.
        let is_entra = metadata.claims_supported().into_iter().flatten().any(|claim| claim.as_str() == "tid");
        let scopes = ["email"].into_iter().chain(is_entra.then_some("profile")).map(|scope| Scope::new(scope.into()));
        let (client, (challenge, verifier)) =
            (self.client(metadata, callback)?, PkceCodeChallenge::new_random_sha256());
        let authorization =
            client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random);
        let (url, state, nonce) = authorization.add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok((url, state.into_secret(), Proofs { nonce, verifier }))
    }

    pub(super) async fn identify(&self, callback: &str, code: String, proofs: Proofs) -> Result<Person> {
        let client = self.client(self.discover().await?, callback)?;
        let exchange = client.exchange_code(AuthorizationCode::new(code))?.set_pkce_verifier(proofs.verifier);
        let tokens = exchange.request_async(&|request| self.send(request)).await?;
        let token = tokens.id_token().context("the provider sent no ID token")?;
        // Zitadel names the client's project too. The token must still name us, and be made for nobody else.
        let verified =
            token.claims(&client.id_token_verifier().set_other_audience_verifier_fn(|_| true), &proofs.nonce)?;
        let is_ours =
            verified.audiences().len() == 1 || verified.authorized_party().is_none_or(|party| *party == self.id);
        ensure!(is_ours, "the ID token was made for another client");

        let payload = BASE64_URL_SAFE_NO_PAD.decode(token.to_string().split('.').nth(1).unwrap_or_default())?;
        let mut claims: Claims = serde_json::from_slice(&payload)?;
        if claims.is_thin() && client.user_info_url().is_some() {
            // Whoever has signed in before is known without it.
            match self.user_info(&client, tokens.access_token(), verified.subject()).await {
                Ok(info) => claims.complete(info.email().map(|email| email.as_str()), info.email_verified()),
                Err(error) => tracing::warn!(error = format!("{error:#}"), "the provider's UserInfo cannot be read"),
            }
        }
        Ok(claims.into())
    }

    async fn user_info(
        &self,
        client: &Client,
        token: &AccessToken,
        subject: &SubjectIdentifier,
    ) -> Result<CoreUserInfoClaims> {
        let request = client.user_info(token.clone(), Some(subject.clone()))?;
        Ok(request.request_async(&|request| self.send(request)).await?)
    }

    /// Anew each time, which is how its keys may rotate.
    async fn discover(&self) -> Result<CoreProviderMetadata> {
        Ok(CoreProviderMetadata::discover_async(self.issuer.clone(), &|request| self.send(request)).await?)
    }

    fn client(&self, metadata: CoreProviderMetadata, callback: &str) -> Result<Client> {
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        Ok(CoreClient::from_provider_metadata(metadata, self.id.clone(), self.secret.clone())
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(callback.into())?))
    }

    async fn send(&self, request: openidconnect::HttpRequest) -> reqwest::Result<openidconnect::HttpResponse> {
        let response = self.http.execute(request.try_into()?).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut answer = openidconnect::HttpResponse::new(response.bytes().await?.into());
        (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
        Ok(answer)
    }
}
