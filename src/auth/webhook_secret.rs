//! An endpoint's secret: signing as Standard Webhooks has it, and encryption at rest.

use aws_lc_rs::{
    aead::{Aad, NONCE_LEN, Nonce},
    hmac,
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::Keys;
use crate::model::id::WebhookId;

pub struct WebhookSecret(Vec<u8>);

impl WebhookSecret {
    pub fn generate() -> Self {
        Self(rand::random::<[u8; 32]>().to_vec())
    }

    pub fn reveal(&self) -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(&self.0))
    }

    pub fn from_revealed(secret: &str) -> Option<Self> {
        BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok().map(Self)
    }

    /// One entry of the `webhook-signature` header.
    pub fn sign(&self, id: &str, timestamp: &str, body: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.0);
        format!(
            "v1,{}",
            BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{timestamp}.{body}").as_bytes()))
        )
    }
}

impl Keys {
    /// Bound to its endpoint: a sealed secret copied to another row does not open.
    pub fn seal(&self, webhook: WebhookId, secret: &WebhookSecret) -> Vec<u8> {
        let mut sealed = secret.0.clone();
        let nonce = self.sealing.seal_in_place_append_tag(Aad::from(webhook.0), &mut sealed);
        [&nonce.expect("a short secret always seals").as_ref()[..], &sealed].concat()
    }

    /// `None` if the server's secret has changed since.
    pub fn unseal(&self, webhook: WebhookId, sealed: &[u8]) -> Option<WebhookSecret> {
        let (nonce, sealed) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let mut buffer = sealed.to_vec();
        let secret =
            self.sealing.open_in_place(Nonce::from(nonce), Aad::from(webhook.0), &mut buffer).ok()?;
        Some(WebhookSecret(secret.to_vec()))
    }
}
