//! Workspaces.

use super::Store;
use crate::{database::has_state, model::workspace::Workspace, queue::prelude::*};

macro_rules! columns {
    () => {
        "id, name, retention_days, max_running_jobs, max_pending_jobs, max_stored_bytes, max_streams,
        max_requests_per_second, metadata, created_at"
    };
}

const UNIQUE_VIOLATION: &str = "23505";

impl Store {
    /// By id or name. The service decides whether the caller may know of it.
    pub async fn find_workspace(&self, key: &str) -> Result<Option<Workspace>> {
        let query = sqlx::query_as(concat!(
            "select ",
            columns!(),
            " from jobdock.workspaces where deleted_at is null and (id = $1 or lower(name) = lower($2))"
        ));
        Ok(query.bind(key.parse::<WorkspaceId>().ok()).bind(key).fetch_optional(self.database.pool()).await?)
    }

    pub async fn workspaces(
        &self,
        reach: &Reach,
        after: Option<WorkspaceId>,
        most: i32,
    ) -> Result<Vec<Workspace>> {
        let query = sqlx::query_as(concat!(
            "select ",
            columns!(),
            " from jobdock.workspaces
            where deleted_at is null and jobdock.may_reach($1, id) and id > $2 order by id limit $3"
        ));
        let after = after.unwrap_or(WorkspaceId(Uuid::nil()));
        Ok(query.bind(reach.ids()).bind(after).bind(most).fetch_all(self.database.pool()).await?)
    }

    /// Creates the workspace if it is new, then lets `edit` change it under a lock.
    pub async fn save_workspace(
        &self,
        tenant: Tenant,
        actor: &str,
        create: bool,
        edit: impl FnOnce(&mut Workspace),
    ) -> Result<Workspace> {
        let (_turn, mut transaction) = self.database.begin_as(actor).await?;
        let present = match create {
            true => concat!(
                "insert into jobdock.workspaces (id, name) values ($1, $1::text) returning ",
                columns!()
            ),
            false => concat!(
                "select ",
                columns!(),
                " from jobdock.workspaces where id = $1 and deleted_at is null for no key update"
            ),
        };
        let workspace = sqlx::query_as(present).bind(tenant.id()).fetch_optional(&mut *transaction).await?;
        let mut workspace: Workspace = workspace.ok_or_else(|| Error::not_found("workspace"))?;
        edit(&mut workspace);
        let saved = sqlx::query(
            "update jobdock.workspaces set name = $2, retention_days = $3, max_running_jobs = $4, max_pending_jobs = $5,
                max_stored_bytes = $6, max_streams = $7, max_requests_per_second = $8, metadata = $9::json
            where id = $1",
        )
        .bind(tenant.id())
        .bind(&workspace.name)
        .bind(workspace.retention_days)
        .bind(workspace.max_running_jobs)
        .bind(workspace.max_pending_jobs)
        .bind(workspace.max_stored_bytes)
        .bind(workspace.max_streams)
        .bind(workspace.max_requests_per_second)
.bind(&workspace.metadata)
        .execute(&mut *transaction)
        .await;
        match saved {
            Err(error) if has_state(&error, &[UNIQUE_VIOLATION]) => {
                return Err(Error::on_field(Code::AlreadyExists, "name", "is taken by another workspace"));
            }
            saved => saved?,
        };
        // Its cap may have been raised.
        sqlx::query("select jobdock.bring_back_bookmarks($1)")
            .bind(tenant.id())
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        for signal in [Signal::Catalogue, Signal::Slots, Signal::Cleanup] {
            self.database.announcer().signal(signal);
        }
        Ok(workspace)
    }

    pub async fn delete_workspace(&self, tenant: Tenant, actor: &str) -> Result<()> {
        let query = sqlx::query_as::<_, ()>(
            "with silenced as (delete from jobdock.webhooks where workspace_id = $1),
                emptied as (delete from jobdock.members where workspace_id = $1)
            update jobdock.workspaces set deleted_at = now(), name = id::text where id = $1 and deleted_at is null",
        );
        self.database.run_as(actor, query.bind(tenant.id())).await?;
        self.database.announcer().signal(Signal::Catalogue);
        self.database.announcer().signal(Signal::Cleanup);
        Ok(())
    }
}
