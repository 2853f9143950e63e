//! Giving out a file's bytes, a piece at a time, from the database or from the object store.

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use tokio::time::{Instant, sleep};

use super::{
    Files,
    bucket::{Bucket, Object},
    store::{FileRow, Store},
};
use crate::queue::prelude::*;

const BYTES_PER_REQUEST: u64 = 2 << 20;
/// Once a download has begun, it can only be broken off. So it waits this long for a shortage to pass.
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(200);

pub struct Download {
    pub name: String,
    pub size: i64,
    pub bytes: BoxStream<'static, Result<Bytes>>,
}

struct FileReader {
    store: Arc<Store>,
    bucket: Option<Bucket>,
    file: FileRow,
    offset: u64,
    next_chunk: i32,
    object: Option<Object>,
}

impl Files {
    /// It reads the first piece at once, so that a caller is told properly if the file cannot be read now.
    pub(super) async fn download(&self, file: FileRow) -> Result<Download> {
        let (name, size) = (file.name.clone(), file.size);
        let (store, bucket) = (self.store.clone(), self.bucket.clone());
        let mut reader = FileReader { store, bucket, file, offset: 0, next_chunk: 0, object: None };
        let mut next = reader.next_piece().await?;
        let bytes = async_stream::try_stream! {
            while let Some(piece) = next {
                yield piece;
                next = reader.next_piece_patiently().await?;
            }
        };
        Ok(Download { name, size, bytes: bytes.boxed() })
    }
}

impl FileReader {
    async fn next_piece_patiently(&mut self) -> Result<Option<Bytes>> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.next_piece().await {
                Err(error) if error.will_pass() && Instant::now() < deadline => sleep(PAUSE).await,
                piece => return piece,
            }
        }
    }

    async fn next_piece(&mut self) -> Result<Option<Bytes>> {
        if self.offset == self.file.size as u64 {
            return Ok(None);
        }
        let piece = match self.next_chunk().await? {
            Some(chunk) => chunk,
            None => self.next_range().await?,
        };
        self.offset += piece.len() as u64;
        // From here on, the piece itself is counted.
        budget::release_charges();
        Ok(Some(budget::hold(piece)))
    }

    /// `None` if the file is in the object store, where it may have been moved since the last chunk.
    async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        if self.object.is_some() {
            return Ok(None);
        }
        let chunk = self.store.chunk(&self.file, self.next_chunk).await?;
        self.next_chunk += i32::from(chunk.is_some());
        Ok(chunk)
    }

    async fn next_range(&mut self) -> Result<Vec<u8>> {
        if self.object.is_none() {
            self.object = self.store.object_of(&self.file).await?;
        }
        let object = self.object.ok_or_else(|| Error::not_found("file any more"))?;
        let no_bucket = "The file is in an object store, and this server has no JOBDOCK_FILE_STORE.";
        let bucket = self.bucket.as_ref().ok_or_else(|| Error::new(Code::Unavailable, no_bucket))?;
        let length = BYTES_PER_REQUEST.min(self.file.size as u64 - self.offset);
        let _reservation = budget::reserve(length as usize)?;
        bucket.read(object, self.offset..self.offset + length).await.map(Vec::from)
    }
}
