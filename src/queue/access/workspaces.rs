//! Managing workspaces.

use super::{Access, caller::Caller};
use crate::{
    model::{
        scalar::Count,
        workspace::{Workspace, WorkspaceSettings},
    },
    queue::prelude::*,
};

impl Access {
    pub async fn list_workspaces(&self, caller: &Caller, request: PageRequest) -> Result<Page<Workspace>> {
        let reach = self.reach(caller, Scope::Read).await?;
        let window = request.window()?;
        let workspaces = self.store.workspaces(&reach, window.after, window.fetch()).await?;
        Ok(window
            .page(workspaces, |workspace| workspace.workspace_id)
            .map(|workspace| as_seen_by(caller, workspace)))
    }

    pub async fn get_workspace(&self, caller: &Caller, key: &str) -> Result<Workspace> {
        caller.require(Scope::Read)?;
        let workspace = self.known_workspace(caller, key).await?;
        self.enter(caller, workspace.workspace_id, Scope::Read).await?;
        Ok(as_seen_by(caller, Workspace::clone(&workspace)))
    }

    pub async fn create_workspace(&self, caller: &Caller, settings: WorkspaceSettings) -> Result<Workspace> {
        caller.require_global_admin()?;
        if settings.name.is_none() {
            return Err(Error::invalid("name", "is required"));
        }
        self.save_workspace(
            caller,
            caller.tenant_in(WorkspaceId(Uuid::now_v7()), Scope::Admin)?,
            true,
            settings,
        )
        .await
    }

    pub async fn update_workspace(
        &self,
        caller: &Caller,
        key: &str,
        settings: WorkspaceSettings,
    ) -> Result<Workspace> {
        self.save_workspace(caller, self.managed_workspace(caller, key).await?, false, settings).await
    }

    pub async fn delete_workspace(&self, caller: &Caller, key: &str) -> Result<()> {
        self.store.delete_workspace(self.managed_workspace(caller, key).await?, caller.subject()).await
    }

    /// Not counted against the workspace's request rate, so that a rate that is too low can be raised.
    async fn managed_workspace(&self, caller: &Caller, key: &str) -> Result<Tenant> {
        caller.require_global_admin()?;
        caller.tenant_in(self.known_workspace(caller, key).await?.workspace_id, Scope::Admin)
    }

    async fn save_workspace(
        &self,
        caller: &Caller,
        tenant: Tenant,
        create: bool,
        settings: WorkspaceSettings,
    ) -> Result<Workspace> {
        settings.check()?;
        if let Some(Some(metadata)) = &settings.metadata {
            metadata.check_object("metadata", self.common.limits().annotation())?;
        }
        let edit = |workspace: &mut Workspace| {
            let set = |limit: &mut Option<i64>, given: Option<Option<Count>>| {
                *limit = given.map_or(*limit, |given| given.map(|count| count.0));
            };
            if let Some(name) = settings.name {
                workspace.name = name.0;
            }
            if let Some(metadata) = settings.metadata {
                workspace.metadata = metadata;
            }
            workspace.retention_days =
                settings.retention_days.map_or(workspace.retention_days, |days| days.0);
            set(&mut workspace.max_running_jobs, settings.max_running_jobs);
            set(&mut workspace.max_pending_jobs, settings.max_pending_jobs);
            set(&mut workspace.max_stored_bytes, settings.max_stored_bytes);
            set(&mut workspace.max_streams, settings.max_streams);
            set(&mut workspace.max_requests_per_second, settings.max_requests_per_second);
        };
        Ok(as_seen_by(caller, self.store.save_workspace(tenant, caller.subject(), create, edit).await?))
    }
}

fn as_seen_by(caller: &Caller, workspace: Workspace) -> Workspace {
    Workspace { scopes: caller.scopes_in(workspace.workspace_id).list(), ..workspace }
}
