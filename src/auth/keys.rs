//! The keys that derive from the server's secret, and the tokens that they sign.

use std::str::FromStr;

use aws_lc_rs::{aead, hmac};
use chrono::{DateTime, Utc};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::model::{access::Token, id::TokenId};

const ISSUER: &str = "jobdock";

/// The server's secret. It has no `Debug`, so it cannot end up in a log.
#[derive(Clone)]
pub struct Secret(String);

impl FromStr for Secret {
    type Err = &'static str;

    fn from_str(secret: &str) -> Result<Self, Self::Err> {
        match secret.len() {
            32.. => Ok(Self(secret.to_owned())),
            _ => Err("JOBDOCK_SECRET must have at least 32 characters, and be the same on every replica. \
                      Make one with: openssl rand -hex 32"),
        }
    }
}

pub fn random_hex() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// One key for each purpose, so that nothing signed for one passes for another.
pub struct Keys {
    tokens: Signer,
    pub(super) links: Signer,
    pub(super) sealing: aead::RandomizedNonceKey,
}

#[derive(Serialize, Deserialize)]
struct TokenClaims {
    jti: TokenId,
    sub: String,
}

impl Keys {
    pub fn derive(secret: &Secret) -> Self {
        let master = hmac::Key::new(hmac::HMAC_SHA256, secret.0.as_bytes());
        let key_for = |purpose: &str| hmac::sign(&master, purpose.as_bytes());
        Self {
            tokens: Signer::new(key_for("tokens").as_ref()),
            links: Signer::new(key_for("links").as_ref()),
            sealing: aead::RandomizedNonceKey::new(&aead::AES_256_GCM, key_for("sealing").as_ref())
                .expect("a SHA-256 tag is as long as an AES-256 key"),
        }
    }

    pub fn issue(&self, grant: &Token) -> String {
        self.tokens.sign(TokenClaims { jti: grant.token_id, sub: grant.subject.clone() }, grant.expires_at)
    }

    /// The grant that a token names, if this server signed it and it has not expired.
    pub fn verify(&self, bearer: &str) -> Option<TokenId> {
        self.tokens.verify::<TokenClaims>(bearer).map(|claims| claims.jti)
    }
}

pub(super) struct Signer {
    encoding: EncodingKey,
    decoding: DecodingKey,
    validation: Validation,
}

#[derive(Serialize)]
struct Claims<T> {
    iss: &'static str,
    exp: i64,
    #[serde(flatten)]
    rest: T,
}

impl Signer {
    fn new(key: &[u8]) -> Self {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_issuer(&[ISSUER]);
        validation.leeway = 0;
        let fits = "a SHA-256 tag is a fit key for HS256";
        Self {
            encoding: EncodingKey::from_secret(key).expect(fits),
            decoding: DecodingKey::from_secret(key).expect(fits),
            validation,
        }
    }

    pub fn sign(&self, claims: impl Serialize, expires_at: DateTime<Utc>) -> String {
        let claims = Claims { iss: ISSUER, exp: expires_at.timestamp(), rest: claims };
        jsonwebtoken::encode(&Header::default(), &claims, &self.encoding).expect("HS256 signs any claims")
    }

    pub fn verify<T: DeserializeOwned>(&self, signed: &str) -> Option<T> {
        jsonwebtoken::decode(signed, &self.decoding, &self.validation).ok().map(|token| token.claims)
    }
}
