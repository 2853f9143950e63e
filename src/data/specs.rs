//! Making, analyzing and reading specs.

use super::{
    Data,
    documents::spec_document,
    model::{
        inputs::allows_specs,
        spec::{AnalyzeSpec, CreateSpec, Spec, WaitForSpec, check_edits, check_options, force_each},
        status::{GetStatus, Status},
    },
    store::{Recipe, SpecRow},
};
use crate::{
    model::{
        job_fields::{FIELDS_KEY, Picked},
        job_request::GetJob,
        scalar::Text,
    },
    queue::{Caller, prelude::*},
};

impl Data {
    pub async fn create_spec(&self, caller: &Caller, request: CreateSpec) -> Result<Spec> {
        require_specs(caller)?;
        let tenant = self.service.access.tenant(caller, Scope::Write).await?;
        let (options, mut edits) = (request.options.unwrap_or_default(), request.columns.unwrap_or_default());
        check_options(&options)?;
        check_edits(&edits)?;
        if request.force == Some(true) {
            force_each(&mut edits);
        }
        let file_id =
            self.file_of_spec(caller, tenant, &request.name, request.file_id, request.content).await?;
        let file_id = file_id.ok_or_else(|| Error::invalid("fileId", "or content is required"))?;
        let recipe = Recipe {
            name: request.name.0,
            file_id,
            options,
            edits,
            auto_load: request.auto_load.unwrap_or(true),
        };
        let id = self.store.create_spec(tenant, &recipe, caller.subject()).await?;
        self.await_spec(caller, tenant, id, None).await
    }

    pub(super) async fn file_of_spec(
        &self,
        caller: &Caller,
        tenant: Tenant,
        name: &str,
        file: Option<FileId>,
        content: Option<Text>,
    ) -> Result<Option<FileId>> {
        match (file, content) {
            (Some(_), Some(_)) => Err(Error::invalid("fileId", "and content do not go together: pass one")),
            (None, Some(content)) => {
                Ok(Some(self.service.files.store_text(caller, tenant, name, &content).await?.file_id))
            }
            (Some(id), None) => {
                self.service
                    .files
                    .check_readable(caller, tenant, id)
                    .await
                    .map_err(|error| error.at("fileId"))?;
                Ok(Some(id))
            }
            (None, None) => Ok(None),
        }
    }

    pub async fn analyze_spec(&self, caller: &Caller, id: SpecId, request: AnalyzeSpec) -> Result<Spec> {
        let (tenant, spec) = self.find_spec(caller, id, Scope::Write).await?;
        self.service.files.check_not_held(caller, tenant, spec.recipe.file_id).await?;
        self.store.start_analysis(tenant, id, spec.recipe.file_id, caller.subject(), &request).await?;
        self.await_spec(caller, tenant, id, request.wait).await
    }

    pub async fn get_spec(&self, caller: &Caller, id: SpecId, request: WaitForSpec) -> Result<Spec> {
        let (tenant, row) = self.find_spec(caller, id, Scope::Read).await?;
        match request.wait {
            Some(_) if !row.status.is_terminal() => {
                drop(row);
                self.await_spec(caller, tenant, id, request.wait).await
            }
            _ => Ok(spec_document(caller.scopes_in(tenant.id()), row)),
        }
    }

    pub async fn get_status(&self, caller: &Caller, request: GetStatus) -> Result<Picked<Status>> {
        caller.require(Scope::Read)?;
        let GetStatus { spec_id, job_id, wait, fields } = request;
        match (spec_id, job_id) {
            (Some(_), None) if fields.is_some() => Err(Error::invalid(FIELDS_KEY, "goes only with jobId")),
            (Some(id), None) => {
                // Boxed, or its size would be added to every read of a job.
                let spec = Box::pin(self.get_spec(caller, id, WaitForSpec { wait })).await?;
                Ok(Picked::Whole(Status::Spec(spec.into())))
            }
            (None, Some(id)) => {
                let job =
                    self.service.jobs.read(caller, id, GetJob { wait, after_version: None, fields }).await?;
                Ok(job.map(|job| Status::Job(job.into())))
            }
            _ => Err(Error::new(Code::InvalidRequest, "Pass exactly one of specId and jobId.").at("jobId")),
        }
    }

    pub async fn list_specs(&self, caller: &Caller, request: PageRequest) -> Result<Page<Spec>> {
        require_specs(caller)?;
        let tenant = self.service.access.tenant(caller, Scope::Read).await?;
        let window = request.window()?;
        let page = window.page(self.store.specs(tenant, &window).await?, |row| row.id);
        Ok(page.map(|row| spec_document(caller.scopes_in(tenant.id()), row)))
    }

    pub async fn delete_spec(&self, caller: &Caller, id: SpecId) -> Result<()> {
        let (tenant, _) = self.find_spec(caller, id, Scope::Write).await?;
        self.store.delete_spec(tenant, id).await
    }

    pub(super) async fn find_spec(
        &self,
        caller: &Caller,
        id: SpecId,
        scope: Scope,
    ) -> Result<(Tenant, SpecRow)> {
        require_specs(caller)?;
        let row = self
            .store
            .spec(&self.service.access.lookup_reach(caller, scope).await?, id)
            .await?
            .ok_or_else(no_such_spec)?;
        Ok((self.service.access.enter(caller, row.workspace_id, scope).await?, row))
    }

    pub(super) async fn await_spec(
        &self,
        caller: &Caller,
        tenant: Tenant,
        id: SpecId,
        wait: Option<Wait>,
    ) -> Result<Spec> {
        let mut waiter = self.service.access.waiter(caller, [Topic::Spec(id)], Wait::duration(wait));
        loop {
            let row = self.store.spec(&tenant.into(), id).await?.ok_or_else(no_such_spec)?;
            if row.status.is_terminal() || waiter.is_over() {
                return Ok(spec_document(caller.scopes_in(tenant.id()), row));
            }
            drop(row);
            waiter.woken().await?;
        }
    }
}

pub fn require_specs(caller: &Caller) -> Result<()> {
    let refusal = "Specs and their tables need a token whose types include data_analysis and data_load.";
    allows_specs(caller.types()).then_some(()).ok_or_else(|| Error::new(Code::Forbidden, refusal))
}

fn no_such_spec() -> Error {
    Error::not_found("spec").at("specId")
}
