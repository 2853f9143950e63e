//! One attempt at a built-in job: its lease, its progress, and what its handler needs.

use std::{
    fs::File,
    io::Seek,
    ops::{ControlFlow, Range},
    sync::Arc,
    time::Duration,
};

use futures_util::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_util::{io::ReaderStream, sync::CancellationToken};

use super::{
    WORKER,
    failure::{self, Failure},
};
use crate::{
    auth::Tenant,
    model::{
        error::{Error, Result},
        id::{FileId, SpecId},
        json::Json,
        scalar::Wait,
        worker::{ClaimedJob, Outcome, Reports},
    },
    service::{Caller, Service},
    store::{Backend, Cells, Effect, JobRow, SpecRow},
    tabular::{self, Watch},
};

const HEARTBEAT: Wait = Wait(0.25);

/// The fields of the `complete` report, and the transaction that is to commit with it.
pub struct Done(pub Value, pub Option<Effect>);

pub struct Run {
    pub service: Arc<Service>,
    pub tenant: Tenant,
    pub job: JobRow,
    lease: String,
    progress: Arc<Mutex<Progress>>,
    stop: CancellationToken,
    backend: Mutex<Option<Backend>>,
}

#[derive(Clone, Default)]
struct Progress {
    stage: &'static str,
    /// The part of the whole that this stage stands for, in percent.
    span: Range<u8>,
    share: f32,
}

impl Run {
    pub async fn begin(service: Arc<Service>, claimed: ClaimedJob) -> Result<Self> {
        let tenant = service.system_tenant(claimed.workspace_id).await?;
        let job = service
            .store
            .job(&tenant.into(), claimed.job_id)
            .await?
            .ok_or_else(|| Error::not_found("job"))?;
        let progress = Arc::new(Mutex::new(Progress { stage: "starting", ..Progress::default() }));
        Ok(Self {
            service,
            tenant,
            job,
            lease: claimed.lease,
            progress,
            stop: CancellationToken::new(),
            backend: None.into(),
        })
    }

    /// Runs the job's handler while keeping its lease, and reports how it ended.
    pub async fn supervise(self) -> Result<()> {
        let _stops_threads = self.stop.clone().drop_guard();
        let mut handler = Box::pin(super::perform(&self));
        let action = tokio::select! {
            ended = &mut handler => return self.finish(ended).await,
            () = self.keep_lease() => "cancelled",
            () = self.service.stopping.cancelled() => "requeue",
        };
        self.stop.cancel();
        let backend = *self.backend.lock();
        if let Some(backend) = backend {
            self.service.store.stop_effect(backend).await?;
        }
        drop(handler);
        // If the lease was lost, this is simply refused.
        self.report(action, json!({}), None).await.map(drop)
    }

    async fn finish(&self, ended: failure::Outcome<Done>) -> Result<()> {
        let Failure(failure) = match ended {
            Ok(Done(mut fields, effect)) => {
                fields["stage"] = "done".into();
                match (self.service.check_report(&self.report_with("complete", fields.clone())), effect) {
                    (Ok(report), Some(effect)) => return effect.complete(report).await,
                    (Ok(_), None) => return self.report("complete", fields, None).await.map(drop),
                    (Err(refusal), _) => refusal.into(),
                }
            }
            Err(failure) => failure,
        };
        self.report("fail", failure, None).await.map(drop)
    }

    /// Ends when the job is cancelled or no longer ours.
    async fn keep_lease(&self) {
        let mut told = Value::Null;
        loop {
            let Progress { stage, span, share } = self.progress.lock().clone();
            let now = json!({"stage": stage, "progress": span.start + (span.len() as f32 * share.clamp(0.0, 1.0)) as u8});
            let news = if now == told { json!({}) } else { now.clone() };
            match self.report("heartbeat", news, Some(HEARTBEAT)).await {
                Ok(Outcome::Ok) => told = now,
                Ok(_) => return,
                Err(_) => tokio::time::sleep(Duration::from_millis(500)).await,
            }
        }
    }

    fn report_with(&self, action: &str, mut fields: Value) -> Json {
        (fields["jobId"], fields["lease"], fields["action"]) =
            (json!(self.job.id), json!(self.lease), json!(action));
        Json::of(&fields)
    }

    pub async fn report(&self, action: &str, fields: Value, wait: Option<Wait>) -> Result<Outcome> {
        let reported = self
            .service
            .report(
                &Caller::system(WORKER),
                Reports { reports: vec![self.report_with(action, fields)], wait },
            )
            .await?;
        Ok(reported.results[0].outcome)
    }

    pub fn stage(&self, stage: &'static str, span: Range<u8>) {
        *self.progress.lock() = Progress { stage, span, share: 0.0 };
    }

    pub fn advance(&self, share: f32) {
        self.progress.lock().share = share;
    }

    pub fn limits(&self) -> tabular::Limits {
        tabular::Limits {
            max_unpacked_bytes: self.service.settings.limits.max_workbook_bytes,
            ..Default::default()
        }
    }

    /// The spec, if it is still as it was when the job was submitted.
    pub fn unchanged(&self, spec: Option<SpecRow>) -> failure::Outcome<SpecRow> {
        spec.filter(|spec| Some(spec.revision) == self.job.spec_revision).ok_or_else(Failure::spec_changed)
    }

    pub async fn read_spec(&self, id: SpecId) -> failure::Outcome<SpecRow> {
        self.unchanged(self.service.store.spec(&self.tenant.into(), id).await?)
    }

    /// Begins the job's transaction once the spec's table is free. Readers can `share` it.
    pub async fn take_spec(&self, id: SpecId, share: bool) -> failure::Outcome<(Effect, SpecRow)> {
        let mut effect = self.service.store.begin_effect(self.tenant).await?;
        *self.backend.lock() = Some(effect.backend());
        let spec = self.unchanged(effect.take_spec(id, share).await?)?;
        Ok((effect, spec))
    }

    /// Keeps the spec from being edited until the effect commits. Call it last: it blocks heartbeats.
    pub async fn pin_spec(&self, effect: &mut Effect, spec: &SpecRow) -> failure::Outcome<()> {
        effect.pin_spec(self.job.id, spec).await?.then_some(()).ok_or_else(Failure::spec_changed)
    }

    /// Copies a stored file to a temporary one, which parsers can read twice and seek in.
    pub async fn fetch(&self, file: FileId) -> failure::Outcome<File> {
        let mut download = self.service.open_file(self.tenant, file).await?;
        let mut copy = tokio::fs::File::from_std(tempfile::tempfile()?);
        let mut fetched = 0;
        while let Some(chunk) = download.bytes.try_next().await? {
            copy.write_all(&chunk).await?;
            fetched += chunk.len();
            self.advance(fetched as f32 / download.size as f32);
        }
        copy.flush().await?;
        Ok(copy.into_std().await)
    }

    pub async fn add_output(&self, name: &str, file: File) -> failure::Outcome<()> {
        let output_of = self.lease.parse().ok().map(|lease| (self.job.id, lease));
        let mut receiver = self.service.receive_new(self.tenant, name, WORKER, output_of).await?;
        let mut pieces = pieces_of(file)?;
        while let Some(piece) = pieces.try_next().await? {
            receiver.write(&piece).await?;
        }
        receiver.finish().await?;
        Ok(())
    }

    /// Runs parsing off the async threads. It starts at once, and stops with the job.
    pub fn off_thread<T, Work>(&self, work: Work) -> impl Future<Output = T> + use<T, Work>
    where
        T: Send + 'static,
        Work: FnOnce(Watch) -> T + Send + 'static,
    {
        let (progress, stop) = (self.progress.clone(), self.stop.clone());
        let thread = tokio::task::spawn_blocking(move || {
            work(&mut |share| {
                progress.lock().share = share;
                if stop.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        });
        async { thread.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic())) }
    }

    /// Has `write` turn a table's rows into a temporary file, off the async threads.
    pub async fn spool(
        &self,
        rows: impl Stream<Item = Result<Cells>>,
        count: i64,
        write: impl FnOnce(&mut dyn Iterator<Item = Cells>, &File) -> failure::Outcome<()> + Send + 'static,
    ) -> failure::Outcome<File> {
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

pub fn pieces_of(mut file: File) -> std::io::Result<ReaderStream<tokio::fs::File>> {
    file.rewind()?;
    Ok(ReaderStream::with_capacity(file.into(), 512 << 10))
}
