//! The flags that describe a job, which `submit` and `schedule set` share.

use super::prelude::*;

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobOptions {
    /// Your own name for the job
    #[arg(long = "ref")]
    #[serde(rename = "ref")]
    reference: Option<String>,
    /// A small JSON object that comes back in documents and webhooks
    #[arg(long, value_parser = json_argument)]
    metadata: Option<Json>,
    /// Hold the result until a person releases it
    #[arg(long)]
    requires_release: bool,
    /// Start only once a person has approved the job
    #[arg(long)]
    // The stored fingerprint of an idempotency key tells false from absent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    requires_approval: bool,
    /// Higher runs first
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Jobs of one type with the same key run one at a time
    #[arg(long, value_name = "KEY")]
    concurrency_key: Option<String>,
    /// What the job counts against, if its type's rate limit is by key
    #[arg(long, value_name = "KEY")]
    rate_key: Option<String>,
    /// Fewer attempts than its type allows
    #[arg(long, value_name = "COUNT")]
    max_attempts: Option<u32>,
    /// A shorter timeout than its type's
    #[arg(long, value_name = "SECONDS")]
    timeout_seconds: Option<u32>,
    #[command(flatten)]
    #[serde(skip_serializing_if = "Dedupe::is_off")]
    dedupe: Dedupe,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
struct Dedupe {
    /// Make no job while an earlier one with this key is still to start
    #[arg(long = "dedupe-key", value_name = "KEY")]
    key: Option<String>,
    /// With --dedupe-key: until the earlier job has started, or has ended [default: started]
    #[arg(long = "dedupe-until", value_parser = ["started", "ended"], requires = "key")]
    until: Option<String>,
    /// With --dedupe-key: start after this long with no further submit, and with the newest input
    #[arg(long, value_name = "SECONDS", requires = "key")]
    debounce_seconds: Option<f64>,
    /// With --debounce-seconds: put the start off no longer than this from the first submit
    #[arg(long, value_name = "SECONDS", requires = "debounce_seconds")]
    max_wait_seconds: Option<f64>,
}

impl Dedupe {
    fn is_off(&self) -> bool {
        self.key.is_none()
    }
}
