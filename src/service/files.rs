//! Who may send and read which file.

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};

use super::{
    Caller, IncomingFile, Service,
    leases::not_open_to_job,
    store::{FileRow, JobRow},
};
use crate::{
    auth::{Credential, Link, Tenant},
    model::{
        access::Scope,
        error::{Code, Error, Result},
        file::{CreateUpload, ReadFile, SendFile, StoredFile, Upload},
        id::{FileId, JobId, WorkspaceId},
        scalar::Name,
    },
};

const DEFAULT_NAME: &str = "file";

pub struct Download {
    pub name: String,
    pub size: i64,
    pub bytes: BoxStream<'static, Result<Bytes>>,
}

pub(super) fn bad_link() -> Error {
    Error::new(Code::Unauthorized, "The link is invalid or has expired. Ask for a new one.")
}

impl Service {
    pub async fn send_file(&self, caller: &Caller, request: SendFile) -> Result<IncomingFile> {
        let name = request.name.as_deref().unwrap_or(DEFAULT_NAME);
        let (tenant, output_of) = match self.named_job(caller, request.job_id, request.lease.as_ref()).await?
        {
            Some((tenant, job)) => (tenant, job.lease.map(|lease| (job.id, lease))),
            None => (self.tenant(caller, Scope::Write).await?, None),
        };
        self.receive_new(tenant, name, caller.subject(), output_of).await
    }

    pub async fn create_upload(&self, caller: &Caller, request: CreateUpload) -> Result<Upload> {
        let tenant = self.tenant(caller, Scope::Write).await?;
        let name = request.name.map_or(DEFAULT_NAME.into(), |name| name.0);
        if let Some(content) = request.content {
            let StoredFile { file_id, name, size, sha256 } =
                self.store_text(caller, tenant, &name, &content).await?;
            return Ok(Upload {
                file_id,
                name,
                size: Some(size),
                sha256: Some(sha256),
                upload_url: None,
                expires_at: None,
            });
        }
        let file_id = self.store.expect_file(tenant, &name, caller.subject()).await?;
        let (link, expires_at) = self.keys.sign_link(&Link::Upload { workspace: tenant.id(), file: file_id });
        let upload_url = Some(self.url(format_args!("/v1/uploads/{link}")));
        Ok(Upload { file_id, name, size: None, sha256: None, upload_url, expires_at: Some(expires_at) })
    }

    pub async fn store_text(
        &self,
        caller: &Caller,
        tenant: Tenant,
        name: &str,
        content: &str,
    ) -> Result<StoredFile> {
        let mut incoming = self.receive_new(tenant, name, caller.subject(), None).await?;
        incoming.write(content.as_bytes()).await.map_err(|error| error.at("content"))?;
        incoming.finish().await
    }

    pub async fn send_by_link(&self, link: &str) -> Result<IncomingFile> {
        let Some(Link::Upload { workspace, file }) = self.keys.verify_link(link) else {
            return Err(bad_link());
        };
        self.receive(self.system_tenant(workspace).await?, file, true).await
    }

    pub async fn read_file(&self, caller: &Caller, id: FileId, request: ReadFile) -> Result<Download> {
        if let Some((tenant, job)) = self.named_job(caller, request.job_id, request.lease.as_ref()).await? {
            let file = self.files_open_to(tenant, &job, &[id]).await?.pop();
            return Ok(self.download(file.ok_or_else(not_open_to_job)?));
        }
        let file = self.store.files(&self.reach(caller, Scope::Read).await?, &[id]).await?.pop();
        let file = self.readable(caller, file.as_ref())?;
        self.enter(caller, file.workspace_id, Scope::Read).await?;
        Ok(self.download(file.clone()))
    }

    pub async fn read_by_link(&self, link: &str) -> Result<Download> {
        let Some(Link::Download { workspace, file }) = self.keys.verify_link(link) else {
            return Err(bad_link());
        };
        let tenant = self.system_tenant(workspace).await?;
        match self.store.files(&tenant.into(), &[file]).await?.pop() {
            Some(row) if !row.dropped => Ok(self.download(row)),
            _ => Err(Error::not_found("file")),
        }
    }

    /// For one who has shown that a job or a spec of theirs uses the file.
    pub async fn open_file(&self, tenant: Tenant, id: FileId) -> Result<Download> {
        Ok(self.download(
            self.store.files(&tenant.into(), &[id]).await?.pop().ok_or_else(|| Error::not_found("file"))?,
        ))
    }

    fn download(&self, file: FileRow) -> Download {
        let store = self.store.clone();
        let (name, size) = (file.name.clone(), file.size);
        let bytes = async_stream::try_stream! {
            let (mut index, mut sent) = (0, 0);
            while sent < size {
                let chunk = store.chunk(&file, index).await?.ok_or_else(|| Error::not_found("file any more"))?;
                (index, sent) = (index + 1, sent + chunk.len() as i64);
                yield Bytes::from(chunk);
            }
        };
        Download { name, size, bytes: bytes.boxed() }
    }

    /// Fails unless the file is in the workspace and the caller may read it.
    pub async fn check_readable(&self, caller: &Caller, tenant: Tenant, id: FileId) -> Result<()> {
        let file = self.store.files(&tenant.into(), &[id]).await?.pop();
        self.readable(caller, file.as_ref()).map(drop)
    }

    pub(super) fn readable<'a>(&self, caller: &Caller, file: Option<&'a FileRow>) -> Result<&'a FileRow> {
        // A retry may go on using a file that was dropped after its first job took it.
        let is_system = caller.principal.credential == Credential::System;
        let file = file.filter(|file| !file.dropped || is_system).ok_or_else(|| Error::not_found("file"))?;
        match file.held && !caller.scopes_in(file.workspace_id).has(Scope::Release) {
            true => Err(Error::new(
                Code::Held,
                "The file is held until its job is released. Reading it needs the release scope.",
            )),
            false => Ok(file),
        }
    }

    /// For work that no caller's token stands behind: a signed link, a delivery, a built-in job.
    pub async fn system_tenant(&self, workspace: WorkspaceId) -> Result<Tenant> {
        self.enter(&Caller::system("jobdock"), workspace, Scope::Read).await
    }

    /// The job, if the call names one, and its lease is the current one.
    async fn named_job(
        &self,
        caller: &Caller,
        job: Option<JobId>,
        lease: Option<&Name>,
    ) -> Result<Option<(Tenant, JobRow)>> {
        match (job, lease) {
            (None, None) => Ok(None),
            (Some(job), Some(lease)) => self.leased_job(caller, job, lease).await.map(Some),
            _ => Err(Error::invalid("lease", "and jobId go together")),
        }
    }
}
