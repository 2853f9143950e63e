//! Which workers have been seen.

use crate::{model::worker::Worker, queue::prelude::*};

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn note_worker(
        &self,
        reach: &Reach,
        subject: &str,
        name: &str,
        types: &[String],
    ) -> Result<()> {
        let query = sqlx::query(
"insert into jobdock.workers (token_subject, name, scope_hash, types, workspace_ids, last_seen_at)
            values ($1, $2, md5($3::text[]::text || coalesce($4::uuid[]::text, '')), $3, $4, now())
            on conflict (token_subject, name, scope_hash) do update set last_seen_at = now()",
        );
        self.database.execute(query.bind(subject).bind(name).bind(types).bind(reach.ids())).await
    }

    /// Each type that workers have asked for in the last two minutes, and where. `None` stands for every workspace.
    pub async fn wanted_types(&self) -> Result<Vec<(String, Option<Vec<WorkspaceId>>)>> {
        let query = sqlx::query_as(
            "select distinct unnest(types), workspace_ids from jobdock.workers
            where last_seen_at > now() - interval '2 minutes'",
        );
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    pub async fn workers(
        &self,
        tenant: Tenant,
        types: &AllowedTypes,
        window: &Window<String>,
    ) -> Result<Vec<Worker>> {
        let query = sqlx::query_as(
            "with sightings as (
                select name as worker, unnest(types) as type, 0 as running, last_seen_at from jobdock.workers
                where jobdock.may_reach(workspace_ids, $1) and last_seen_at > now() - interval '5 minutes'
                union all
                select job.worker, job.type, 1, lease_expires_at - make_interval(secs => lease_seconds)
                from jobdock.running_jobs running join jobdock.jobs job on job.id = running.job_id
                where running.workspace_id = $1 and lease_seconds is not null
            )
            select worker, array_agg(distinct type) as types, sum(running) as running, max(last_seen_at) as last_seen_at
            from sightings where ($2::text is null or worker > $2) and jobdock.may_use($4, type)
            group by worker order by worker limit $3",
        );
        let query = query.bind(tenant.id()).bind(&window.after).bind(window.fetch()).bind(types.names());
        Ok(query.fetch_all(self.database.pool()).await?)
    }
}
