//! Moving files and rows between the database and the blocking code that parses and writes them.

use std::{fs::File, io::Seek};

use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use super::{
    attempt::Attempt,
    failure::{JobResult, patiently},
};
use crate::model::lease::Lease;
use crate::{
    data::store::{Cells, Copy},
    queue::{BUILT_IN_WORKER, prelude::*},
    tabular,
};

impl Attempt {
    /// Copies a stored file to a temporary one, which parsers can read twice and seek in. It also waits until there
    /// is memory to read it.
    pub async fn fetch(&self, file: FileId) -> JobResult<File> {
        let mut download = patiently(|| self.data.service.files.open(self.tenant, file)).await?;
        let mut copy = tokio::fs::File::from_std(tempfile::tempfile()?);
        let mut fetched = 0;
        while let Some(chunk) = download.bytes.try_next().await? {
            copy.write_all(&chunk).await?;
            fetched += chunk.len();
            self.advance(fetched as f32 / download.size as f32);
        }
        copy.flush().await?;
        self.make_room_for(copy.into_std().await).await
    }

    async fn make_room_for(&self, file: File) -> JobResult<File> {
        let (budget, limits) = (&self.data.service.common.budget, self.limits());
        let most = budget.largest_reservation();
        let weighing = self
            .off_thread(move |watch| tabular::weigh(&file, &limits, most, watch).map(|bytes| (file, bytes)));
        let (file, bytes) = weighing.await?;
        let payer = Payer::Workspace(self.tenant.id());
        let reservation = patiently(|| async { budget.reserve_for(payer, bytes) }).await?;
        *self.reservation.lock() = reservation;
        Ok(file)
    }

    pub async fn add_output(&self, name: &str, file: File) -> JobResult<()> {
        let output_of = Lease::parse(&self.job.lease).map(|lease| (self.job.job_id, lease.id));
        let store = || async {
            let mut output =
                self.data.service.files.receive_new(self.tenant, name, BUILT_IN_WORKER, output_of).await?;
            let mut pieces = file.try_clone().and_then(pieces_of).map_err(Error::internal)?;
            while let Some(piece) = pieces.try_next().await.map_err(Error::internal)? {
                output.write(&piece).await?;
            }
            output.finish().await
        };
        Ok(patiently(store).await.map(drop)?)
    }

    /// Has `write` turn a table's rows into a temporary file, off the async threads.
    pub async fn spool(
        &self,
        rows: impl Stream<Item = Result<Cells>>,
        count: i64,
        write: impl FnOnce(&mut dyn Iterator<Item = Cells>, &File) -> JobResult<()> + Send + 'static,
    ) -> JobResult<File> {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(2);
        let file = tempfile::tempfile()?;
        let written = self.off_thread(move |_| {
            write(&mut std::iter::from_fn(|| receiver.blocking_recv()).flatten(), &file).and(Ok(file))
        });
        let mut batches = std::pin::pin!(rows.ready_chunks(256));
        let mut read = 0;
        while let Some(batch) = batches.next().await {
            read += batch.len();
            self.advance(read as f32 / count as f32);
            if sender.send(batch.into_iter().collect::<Result<Vec<_>>>()?).await.is_err() {
                break;
            }
        }
        drop(sender);
        written.await
    }
}

pub async fn copy_file(file: File, mut copy: Copy<'_>) -> JobResult<()> {
    let mut pieces = pieces_of(file)?;
    while let Some(piece) = pieces.try_next().await? {
        copy.send(piece.into()).await?;
    }
    Ok(copy.finish().await.map(drop)?)
}

fn pieces_of(mut file: File) -> std::io::Result<ReaderStream<tokio::fs::File>> {
    file.rewind()?;
    Ok(ReaderStream::with_capacity(file.into(), 512 << 10))
}
