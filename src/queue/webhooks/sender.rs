//! One signed POST to a webhook endpoint.

use std::{error::Error as _, sync::OnceLock};

use reqwest::{
    Client, Response,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER},
    redirect,
};

use super::WebhookSecret;
use crate::{
    model::{address::AddressGuard, webhook::Event},
    queue::{common::TRACEPARENT, prelude::*},
};

pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const RESPONSE_BYTES_KEPT: usize = 1024;
const NOT_ALLOWED: &str = "The address is not public, and JOBDOCK_WEBHOOK_ALLOW_CIDRS does not cover it.";

#[derive(Default)]
pub struct Reply {
    pub status_code: Option<u16>,
    pub response: Option<String>,
    /// `None` if it was delivered.
    pub error: Option<String>,
    pub retry_after: Option<Duration>,
}

impl Reply {
    pub fn none(why: impl Into<String>) -> Self {
        Self { error: Some(why.into()), ..Self::default() }
    }
}

/// Hands the client only addresses that are allowed, so what is checked is what is connected to.
struct GuardedResolver(AddressGuard);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| guard.allows(address.ip())).collect();
            if allowed.is_empty() {
                Err(NOT_ALLOWED.into())
            } else {
                Ok(Box::new(allowed.into_iter()) as Addrs)
            }
        })
    }
}

pub struct Sender {
    guard: AddressGuard,
    /// Made on first use, as it loads the system's certificates.
    client: OnceLock<reqwest::Result<Client>>,
}

impl Sender {
    pub fn new(guard: AddressGuard) -> Self {
        Self { guard, client: OnceLock::new() }
    }

    fn client(&self) -> &reqwest::Result<Client> {
        // A redirect or a proxy would lead past the guard.
        self.client.get_or_init(|| {
            Client::builder()
                .dns_resolver(GuardedResolver(self.guard.clone()))
                .redirect(redirect::Policy::none())
                .no_proxy()
                .http1_only()
                .timeout(ANSWER_TIMEOUT)
                .pool_idle_timeout(Duration::from_secs(2))
                .user_agent(concat!("Jobdock/", env!("CARGO_PKG_VERSION")))
                .build()
        })
    }

    pub async fn send(
        &self,
        url: &str,
        id: DeliveryId,
        event: &Event,
        secrets: &[WebhookSecret],
        headers: HeaderMap,
        traceparent: Option<String>,
    ) -> Reply {
        // The resolver is not asked about an address that is spelled out.
        let Some(url) = url.parse().ok().filter(|url| self.guard.allows_url(url)) else {
            return Reply::none(NOT_ALLOWED);
        };
        let client = match self.client() {
            Ok(client) => client,
            Err(error) => return Reply::none(root_cause(error)),
        };
        let (id, timestamp, body) =
            (id.to_string(), Utc::now().timestamp().to_string(), Json::of(event).text().to_owned());
        let signatures: Vec<_> = secrets.iter().map(|secret| secret.sign(&id, &timestamp, &body)).collect();
        let mut request = client
            .post(url)
            .headers(headers)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "))
            .body(body);
        if let Some(traceparent) = traceparent {
            request = request.header(TRACEPARENT, traceparent);
        }
        match request.send().await {
            Ok(response) => read_reply(response).await,
            Err(error) if error.is_timeout() => {
                Reply::none(format!("There was no answer in {} seconds.", ANSWER_TIMEOUT.as_secs()))
            }
            Err(error) => Reply::none(root_cause(&error)),
        }
    }
}

async fn read_reply(mut response: Response) -> Reply {
    let status = response.status();
    if status.is_success() {
        return Reply { status_code: Some(status.as_u16()), ..Reply::default() };
    }
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
    let mut start = Vec::new();
    while start.len() < RESPONSE_BYTES_KEPT
        && let Ok(Some(piece)) = response.chunk().await
    {
        start.extend(piece.iter().take(RESPONSE_BYTES_KEPT - start.len()));
    }
    let advice = if status.is_redirection() { " Redirects are not followed." } else { "" };
    Reply {
        status_code: Some(status.as_u16()),
        response: Some(String::from_utf8_lossy(&start).replace('\0', "")),
        error: Some(format!("The endpoint answered {status}.{advice}")),
        retry_after,
    }
}

/// Seconds, or an HTTP date.
fn retry_after(value: &str) -> Option<Duration> {
    let until_date = || (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}

/// The outer errors only repeat the URL, which may hold a key of the receiver's.
fn root_cause(error: &reqwest::Error) -> String {
    let deepest = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    deepest.map_or("The request could not be sent.".into(), ToString::to_string)
}
