//! Taking in a file's bytes, a piece at a time: as chunks in the database, or as parts of an object.

use aws_lc_rs::digest;

use super::{
    Files,
    object_writer::{ObjectWriter, part_bytes},
    store::Store,
};
use crate::{budget::Reservation, model::file::StoredFile, queue::prelude::*};

const CHUNK_BYTES: usize = 512 << 10;
/// What the connection of a fast client holds besides.
const READ_BUFFER_BYTES: usize = 400 << 10;

/// A file on its way in. Dropped before [`Self::finish`], it leaves nothing behind.
pub struct IncomingFile {
    unfinished: Unfinished,
    name: String,
    output_of: Option<(JobId, Uuid)>,
    most_bytes: u64,
    most_stored: i64,
    room: i64,
    size: u64,
    /// The piece that is being gathered.
    buffer: Vec<u8>,
    piece_bytes: usize,
    reservation: Reservation,
    chunks: i32,
    object: Option<ObjectWriter>,
    digest: digest::Context,
}

struct Unfinished {
    store: Arc<Store>,
    tenant: Tenant,
    file: FileId,
    finished: bool,
    /// Its upload link is to go on working.
    keep_link: bool,
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if !self.finished {
            let (store, tenant, file, keep_link) =
                (self.store.clone(), self.tenant, self.file, self.keep_link);
            // If this fails too, retention removes the file.
            tokio::spawn(async move { store.abandon_file(tenant, file, keep_link).await });
        }
    }
}

impl Files {
    /// Begins a new file. With `output_of`, a job and its lease, it becomes that job's output.
    pub async fn receive_new(
        &self,
        tenant: Tenant,
        name: &str,
        created_by: &str,
        output_of: Option<(JobId, Uuid)>,
    ) -> Result<IncomingFile> {
        let file = self.store.expect_file(tenant, name, created_by).await?;
        Ok(IncomingFile { output_of, ..self.receive(tenant, file, false).await? })
    }

    pub(super) async fn receive(
        &self,
        tenant: Tenant,
        file: FileId,
        keep_link: bool,
    ) -> Result<IncomingFile> {
        let most_stored = self
            .access
            .workspace_by_id(tenant.id())
            .await?
            .max_stored_bytes
            .unwrap_or(self.common.limits().max_stored_bytes);
        self.store.remove_dropped_files(tenant).await?;
        let room = most_stored - self.store.stored_bytes(&tenant.into()).await?;
        let name = self.store.begin_receiving(tenant, file).await?;
        let bucket = self.bucket.as_ref();
        Ok(IncomingFile {
            name: name.ok_or_else(|| Error::new(Code::AlreadyExists, "This upload link has been used."))?,
            unfinished: Unfinished { store: self.store.clone(), tenant, file, finished: false, keep_link },
            output_of: None,
            most_bytes: self.common.limits().max_file_bytes,
            most_stored,
            room,
            size: 0,
            buffer: Vec::new(),
            piece_bytes: bucket.map_or(CHUNK_BYTES, |_| part_bytes(self.common.limits().max_file_bytes)),
            reservation: Reservation::default(),
            chunks: 0,
            object: bucket.map(|bucket| ObjectWriter::new(&self.store, bucket, tenant)),
            digest: digest::Context::new(&digest::SHA256),
        })
    }
}

impl IncomingFile {
    /// Lets a file of known size be refused before any of it is sent.
    pub fn check_size(&self, size: u64) -> Result<()> {
        if size > self.most_bytes {
            let message = format!(
                "The file is larger than the limit of {} bytes (JOBDOCK_MAX_FILE_BYTES).",
                self.most_bytes
            );
            Err(Error::new(Code::TooLarge, message))
        } else if size as i64 > self.room {
            Err(Error::new(
                Code::StorageFull,
                format!("The workspace may store {} bytes (maxStoredBytes).", self.most_stored),
            ))
        } else {
            Ok(())
        }
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        self.check_size(self.size)?;
        self.digest.update(bytes);
        while !bytes.is_empty() {
            let fitting;
            (fitting, bytes) = bytes.split_at(bytes.len().min(self.piece_bytes - self.buffer.len()));
            let gathered = self.buffer.len() + fitting.len();
            self.reservation.grow_to(gathered + gathered.min(READ_BUFFER_BYTES))?;
            self.buffer.extend_from_slice(fitting);
            if gathered == self.piece_bytes {
                self.flush().await?;
            }
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        let Unfinished { store, tenant, file, .. } = &self.unfinished;
        let piece = std::mem::take(&mut self.buffer);
        if let Some(object) = &mut self.object {
            object.put_part(piece.into()).await?;
        } else if !piece.is_empty() {
            store.put_chunk(*tenant, *file, self.chunks, &piece).await?;
            self.chunks += 1;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<StoredFile> {
        let object = match &mut self.object {
            Some(object) => object.finish(std::mem::take(&mut self.buffer).into()).await?,
            None => self.flush().await.and(Ok(None))?,
        };
        let Unfinished { store, tenant, file, finished, .. } = &mut self.unfinished;
        let stored = StoredFile {
            file_id: *file,
            name: self.name,
            size: self.size as i64,
            sha256: hex::encode(self.digest.finish()),
        };
        let kept = store.finish_file(*tenant, &stored, self.most_stored, self.output_of, object).await?;
        if kept != *file {
            return Ok(StoredFile { file_id: kept, ..stored });
        }
        *finished = true;
        self.object.into_iter().for_each(ObjectWriter::keep);
        Ok(stored)
    }
}
