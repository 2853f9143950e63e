//! The S3-compatible store that holds files' bytes, if there is one.

use std::ops::Range;

use anyhow::{Context, ensure};
use bytes::Bytes;
use object_store::{
    ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey},
    multipart::{MultipartStore, PartId},
    path::Path,
};
use url::Url;

use crate::queue::prelude::*;

/// A caller is waiting meanwhile.
const RETRIES: usize = 4;
const RETRY_TIME: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, sqlx::FromRow)]
pub struct Object {
    pub workspace_id: WorkspaceId,
    pub id: Uuid,
}

#[derive(Clone)]
pub struct Bucket {
    client: AmazonS3,
    prefix: Path,
}

impl Bucket {
    /// `location` is `s3://BUCKET/PREFIX`. `settings` have the endpoint, the region and the credentials.
    pub fn at(location: &str, settings: AmazonS3Builder) -> anyhow::Result<Self> {
        let url = parse_location(location).context("it must be of the form s3://BUCKET/PREFIX")?;
        if let Some(endpoint) = settings.get_config_value(&AmazonS3ConfigKey::Endpoint) {
            let is_web_url = Url::parse(&endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
            ensure!(is_web_url, "AWS_ENDPOINT_URL must be a URL that begins with http:// or https://");
        }
        let retry = RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_TIME, ..RetryConfig::default() };
        // Plain HTTP is used only if the endpoint says so.
        let client = settings.with_url(location).with_allow_http(true).with_retry(retry).build()?;
        Ok(Self { client, prefix: Path::from_url_path(url.path())? })
    }

    fn key(&self, object: Object) -> Path {
        self.prefix.clone().join(object.workspace_id.to_string()).join(object.id.to_string())
    }

    pub(super) async fn put(&self, object: Object, bytes: Bytes) -> Result<()> {
        self.client.put(&self.key(object), bytes.into()).await.map(drop).map_err(unavailable)
    }

    /// Gives the upload's id.
    pub(super) async fn begin_upload(&self, object: Object) -> Result<String> {
        self.client.create_multipart(&self.key(object)).await.map_err(unavailable)
    }

    pub(super) async fn put_part(
        &self,
        object: Object,
        upload: &String,
        index: usize,
        bytes: Bytes,
    ) -> Result<PartId> {
        self.client.put_part(&self.key(object), upload, index, bytes.into()).await.map_err(unavailable)
    }

    pub(super) async fn finish_upload(
        &self,
        object: Object,
        upload: &String,
        parts: Vec<PartId>,
    ) -> Result<()> {
        self.client.complete_multipart(&self.key(object), upload, parts).await.map(drop).map_err(unavailable)
    }

    pub(in crate::queue) async fn read(&self, object: Object, range: Range<u64>) -> Result<Bytes> {
        self.client.get_range(&self.key(object), range).await.map_err(|cause| match cause {
            object_store::Error::NotFound { path, .. } => {
                tracing::warn!(key = path, "the file store does not have a file's object");
                Error::new(Code::NotFound, "The file's bytes are not in the file store (JOBDOCK_FILE_STORE).")
            }
            other => unavailable(other),
        })
    }

    /// The upload goes first, as it could otherwise still become an object.
    pub(in crate::queue) async fn remove(&self, object: Object, upload: Option<&String>) -> Result<()> {
        let unless_gone = |removed| match removed {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(cause) => Err(unavailable(cause)),
        };
        if let Some(upload) = upload {
            unless_gone(self.client.abort_multipart(&self.key(object), upload).await)?;
        }
        unless_gone(self.client.delete(&self.key(object)).await)
    }
}

fn parse_location(location: &str) -> Option<Url> {
    let url = Url::parse(location).ok()?;
    let is_plain = url.username().is_empty() && url.port().is_none() && url.query().is_none();
    // Parsing would resolve it, and so choose another prefix than the one that is written.
    let goes_up = location.split('/').any(|part| part == "..");
    (url.scheme() == "s3" && url.has_host() && is_plain && !goes_up).then_some(url)
}

fn unavailable(cause: object_store::Error) -> Error {
    let root_cause = anyhow::Chain::new(&cause).last().map(ToString::to_string);
    tracing::warn!(cause = cause.to_string(), root_cause, "the file store failed");
    Error::new(
        Code::Unavailable,
        "The file store is unavailable, for a cause that has been logged. Try again shortly.",
    )
}
