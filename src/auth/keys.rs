//! The keys that derive from the server's secret, and the tokens that they sign.

use std::str::FromStr;

use aws_lc_rs::{
    aead::{self, Aad, NONCE_LEN, Nonce},
    hmac,
};
use chrono::{DateTime, Utc};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Credential;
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
    /// For tokens with `types`. Those that have been issued are signed with it, so it cannot become the other.
    limited_tokens: Signer,
    pub(super) links: Signer,
    sealing: aead::RandomizedNonceKey,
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
            limited_tokens: Signer::new(key_for("tokens limited to types").as_ref()),
            links: Signer::new(key_for("links").as_ref()),
            sealing: aead::RandomizedNonceKey::new(&aead::AES_256_GCM, key_for("sealing").as_ref())
                .expect("a SHA-256 tag is as long as an AES-256 key"),
        }
    }

    pub fn issue(&self, grant: &Token) -> String {
        let signer = if grant.types.is_some() { &self.limited_tokens } else { &self.tokens };
        signer.sign(TokenClaims { jti: grant.token_id, sub: grant.subject.clone() }, grant.expires_at)
    }

    /// The grant that a token names, or why this server does not take it.
    pub fn verify(&self, bearer: &str) -> Result<Credential, &'static str> {
        let verified = match self.tokens.verify::<TokenClaims>(bearer) {
            Err(ErrorKind::InvalidSignature) => self.limited_tokens.verify(bearer),
            other => other,
        };
        verified.map(|claims| Credential::Token(claims.jti)).map_err(|cause| match cause {
            ErrorKind::ExpiredSignature => "it has expired",
            ErrorKind::InvalidSignature => "it was not signed with this server's JOBDOCK_SECRET",
            _ => "it is not one that Jobdock issued",
        })
    }

    /// Whether the token is signed as Jobdock signs its own, which an issuer's never is.
    pub fn looks_like_own(bearer: &str) -> bool {
        jsonwebtoken::decode_header(bearer).is_ok_and(|header| header.alg == Algorithm::HS256)
    }

    pub fn seal_for(&self, purpose: &[u8], mut bytes: Vec<u8>) -> Vec<u8> {
        let nonce = self.sealing.seal_in_place_append_tag(Aad::from(purpose), &mut bytes);
        [&nonce.expect("a short secret always seals").as_ref()[..], &bytes].concat()
    }

    pub fn unseal_for(&self, purpose: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let mut buffer = sealed.to_vec();
        Some(self.sealing.open_in_place(Nonce::from(nonce), Aad::from(purpose), &mut buffer).ok()?.to_vec())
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

    pub fn verify<T: DeserializeOwned>(&self, signed: &str) -> Result<T, ErrorKind> {
        let decoded = jsonwebtoken::decode(signed, &self.decoding, &self.validation);
        decoded.map(|token| token.claims).map_err(jsonwebtoken::errors::Error::into_kind)
    }
}
