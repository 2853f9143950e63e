//! Writing one object: in one request if it is small, and otherwise in parts.

use bytes::Bytes;
use object_store::multipart::PartId;

use super::{
    bucket::{Bucket, Object},
    store::Store,
};
use crate::queue::prelude::*;

/// S3's limits. Some stores also want every part but the last to be of one size.
const SMALLEST_PART: u64 = 5 << 20;
const MOST_PARTS: u64 = 10_000;

/// Dropped before [`Self::keep`], it has its object removed.
pub(super) struct ObjectWriter {
    store: Arc<Store>,
    bucket: Bucket,
    tenant: Tenant,
    /// `None` until there are bytes to write.
    object: Option<Object>,
    upload: Option<String>,
    parts: Vec<PartId>,
}

pub(super) fn part_bytes(largest_file: u64) -> usize {
    SMALLEST_PART.max(largest_file.div_ceil(MOST_PARTS)) as usize
}

impl ObjectWriter {
    pub fn new(store: &Arc<Store>, bucket: &Bucket, tenant: Tenant) -> Self {
        Self {
            store: store.clone(),
            bucket: bucket.clone(),
            tenant,
            object: None,
            upload: None,
            parts: Vec::new(),
        }
    }

    async fn object(&mut self) -> Result<Object> {
        Ok(match self.object {
            Some(object) => object,
            None => *self.object.insert(self.store.begin_object(self.tenant).await?),
        })
    }

    pub async fn put_part(&mut self, bytes: Bytes) -> Result<()> {
        let object = self.object().await?;
        let upload = match &self.upload {
            Some(upload) => upload,
            None => {
                let upload = self.upload.insert(self.bucket.begin_upload(object).await?);
                self.store.note_upload(object, upload).await?;
                upload
            }
        };
        self.parts.push(self.bucket.put_part(object, upload, self.parts.len(), bytes).await?);
        Ok(())
    }

    /// Makes the object whole, and gives its id. An empty file has none.
    pub async fn finish(&mut self, last_bytes: Bytes) -> Result<Option<Uuid>> {
        if self.upload.is_none() && !last_bytes.is_empty() {
            let object = self.object().await?;
            self.bucket.put(object, last_bytes).await?;
        } else if !last_bytes.is_empty() {
            self.put_part(last_bytes).await?;
        }
        if let Some((object, upload)) = self.object.zip(self.upload.as_ref()) {
            self.bucket.finish_upload(object, upload, std::mem::take(&mut self.parts)).await?;
        }
        Ok(self.object.map(|object| object.id))
    }

    /// The object now holds a file.
    pub fn keep(mut self) {
        self.object = None;
    }

    pub async fn abandon(mut self) -> Result<()> {
        let Some(object) = self.object.take() else { return Ok(()) };
        self.store.abandon_object(object, self.upload.take()).await
    }
}

impl Drop for ObjectWriter {
    fn drop(&mut self) {
        if let Some(object) = self.object {
            let (store, upload) = (self.store.clone(), self.upload.take());
            // If this fails too, the object is removed after a day.
            tokio::spawn(async move { store.abandon_object(object, upload).await });
        }
    }
}
