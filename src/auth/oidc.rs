//! Verifying access tokens from an OpenID Connect issuer.

use std::time::{Duration, Instant};

use chrono::DateTime;
use jsonwebtoken::{
    Algorithm::{self, *},
    DecodingKey, Validation,
    jwk::{Jwk, PublicKeyUse},
};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::Mutex;

use super::Credential;
use crate::model::{
    error::{Code, Error, Result},
    scalar::Name,
};

/// Never a shared-secret algorithm: anyone could sign with a public key as the secret.
const ALGORITHMS: [Algorithm; 9] = [RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384, EdDSA];
/// A key that the issuer has withdrawn works for this long.
const KEY_LIFETIME: Duration = Duration::from_secs(300);
/// Tokens that name unknown keys cannot make Jobdock ask the issuer more often than this.
const FETCH_PAUSE: Duration = Duration::from_secs(1);
const CLOCK_SKEW_SECONDS: u64 = 5;

#[derive(Clone, Debug)]
pub struct OidcSettings {
    pub issuer: String,
    pub audiences: Vec<String>,
}

pub struct Oidc {
    settings: OidcSettings,
    http: reqwest::Client,
    keys: parking_lot::RwLock<Option<(Instant, Vec<Jwk>)>>,
    last_fetch: Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
struct Claims {
    sub: Name,
    exp: f64,
}

impl Oidc {
    pub fn new(settings: OidcSettings) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder().timeout(Duration::from_secs(5)).build()?;
        Ok(Self { settings, http, keys: None.into(), last_fetch: None.into() })
    }

    pub fn issuer(&self) -> &str {
        &self.settings.issuer
    }

    /// `None` if the token is not a valid one of this issuer's.
    pub async fn verify(&self, bearer: &str) -> Result<Option<Credential>> {
        let Some(header) =
            jsonwebtoken::decode_header(bearer).ok().filter(|header| ALGORITHMS.contains(&header.alg))
        else {
            return Ok(None);
        };
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&self.settings.audiences);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;

        let keys = self.keys_named(header.kid.as_deref()).await?;
        let claims =
            keys.iter().find_map(|key| jsonwebtoken::decode::<Claims>(bearer, key, &validation).ok());
        Ok(claims.and_then(|token| {
            let expires_at = DateTime::from_timestamp(token.claims.exp as i64, 0)?;
            Some(Credential::Oidc { subject: token.claims.sub.0, expires_at })
        }))
    }

    async fn keys_named(&self, id: Option<&str>) -> Result<Vec<DecodingKey>> {
        let fresh = || self.cached(id).filter(|(age, keys)| *age < KEY_LIFETIME && !keys.is_empty());
        if let Some((_, keys)) = fresh() {
            return Ok(keys);
        }
        let asked_at = Instant::now();
        let mut last_fetch = self.last_fetch.lock().await;
        // A fetch that ended while this waited for the lock serves this too.
        if last_fetch.is_none_or(|at| at < asked_at) {
            tokio::time::sleep(
                last_fetch.map_or(Duration::ZERO, |at| FETCH_PAUSE.saturating_sub(at.elapsed())),
            )
            .await;
            match self.fetch_keys().await {
                Ok(keys) => *self.keys.write() = Some((Instant::now(), keys)),
                Err(cause) => tracing::warn!(%cause, "cannot fetch the OIDC issuer's keys"),
            }
            *last_fetch = Some(Instant::now());
        }
        // While the issuer is away, the keys last seen go on serving.
        let unreachable =
            || Error::new(Code::Unavailable, "The sign-in provider cannot be reached. Try again shortly.");
        self.cached(id).map(|(_, keys)| keys).ok_or_else(unreachable)
    }

    fn cached(&self, id: Option<&str>) -> Option<(Duration, Vec<DecodingKey>)> {
        let cache = self.keys.read();
        let (fetched_at, keys) = cache.as_ref()?;
        let named = keys.iter().filter(|key| id.is_none() || key.common.key_id.as_deref() == id);
        Some((fetched_at.elapsed(), named.filter_map(|key| DecodingKey::from_jwk(key).ok()).collect()))
    }

    async fn fetch_keys(&self) -> anyhow::Result<Vec<Jwk>> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<serde_json::Value>,
        }
        let base = self.settings.issuer.trim_end_matches('/');
        let discovery: Discovery = self.get(&format!("{base}/.well-known/openid-configuration")).await?;
        anyhow::ensure!(discovery.issuer == self.settings.issuer, "it calls itself {}", discovery.issuer);
        // Read one by one, so that a key of an unknown kind does not hide the others.
        let keys = self.get::<KeySet>(&discovery.jwks_uri).await?.keys.into_iter();
        let keys = keys.filter_map(|key| serde_json::from_value::<Jwk>(key).ok());
        Ok(keys.filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption)).collect())
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> reqwest::Result<T> {
        self.http.get(url).send().await?.error_for_status()?.json().await
    }
}
