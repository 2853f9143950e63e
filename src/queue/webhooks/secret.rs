//! An endpoint's secret: signing as Standard Webhooks has it, and encryption at rest.

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    auth::Keys,
    model::{id::WebhookId, json::Json, webhook_headers::WebhookHeaders},
};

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

/// What is sealed is bound to its endpoint and its use, so it does not open if it is copied to another row or column.
impl Keys {
    pub fn seal(&self, webhook: WebhookId, secret: &WebhookSecret) -> Vec<u8> {
        self.seal_for(webhook.0.as_bytes(), secret.0.clone())
    }

    /// `None` if the server's secret has changed since.
    pub fn unseal(&self, webhook: WebhookId, sealed: &[u8]) -> Option<WebhookSecret> {
        self.unseal_for(webhook.0.as_bytes(), sealed).map(WebhookSecret)
    }

    pub fn seal_headers(&self, webhook: WebhookId, headers: &WebhookHeaders) -> Vec<u8> {
        self.seal_for(format!("headers of {webhook}").as_bytes(), Json::of(headers).text().into())
    }

    pub fn unseal_headers(&self, webhook: WebhookId, sealed: &[u8]) -> Option<WebhookHeaders> {
        serde_json::from_slice(&self.unseal_for(format!("headers of {webhook}").as_bytes(), sealed)?).ok()
    }
}
