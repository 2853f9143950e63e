//! Files, in chunks. Each chunk is a statement of its own, so no transaction waits for a client.

mod objects;

use crate::{model::file::StoredFile, queue::prelude::*};

#[derive(Clone, sqlx::FromRow)]
pub struct FileRow {
    pub id: FileId,
    pub workspace_id: WorkspaceId,
    pub name: String,
    pub size: i64,
    pub sha256: String,
    /// The job whose output it is.
    pub job_id: Option<JobId>,
    pub job_type: Option<String>,
    pub created_by: String,
    /// It is an upload that only jobs of other types than those asked for use.
    pub is_for_other_types: bool,
    /// It was a job's output, and is kept only for the jobs and specs that use it.
    pub dropped: bool,
    /// Only the release scope may read it.
    pub held: bool,
    /// Not only because of a job above its own, so even the workers of its workflow may not.
    pub held_from_workers: bool,
    /// Only the admin and release scopes may read it.
    pub shows_masked_values: bool,
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    /// Those that have been received whole.
    pub async fn files(&self, reach: &Reach, ids: &[FileId]) -> Result<Vec<FileRow>> {
        self.files_for(reach, &AllowedTypes::ALL, ids).await
    }

    pub async fn files_for(
        &self,
        reach: &Reach,
        types: &AllowedTypes,
        ids: &[FileId],
    ) -> Result<Vec<FileRow>> {
        let query = sqlx::query_as(
            "select id, workspace_id, name, size, sha256, job_id, state = 'dropped' as dropped,
                jobdock.is_held_file(file) as held, jobdock.is_held_output(file) as held_from_workers,
                jobdock.counted_type_of(workspace_id, job_id) as job_type, created_by, shows_masked_values,
                jobdock.is_input_of_other_types(file, $3) is true as is_for_other_types
            from jobdock.files file
            where id = any ($1) and jobdock.may_reach($2, workspace_id) and state in ('stored', 'dropped')",
        );
        Ok(query.bind(ids).bind(reach.ids()).bind(types.names()).fetch_all(self.database.pool()).await?)
    }

    pub async fn note_masked_values(&self, tenant: Tenant, ids: &[FileId]) -> Result<()> {
        let query = sqlx::query(
            "update jobdock.files set shows_masked_values = true where id = any ($1) and workspace_id = $2",
        );
        self.database.execute(query.bind(ids).bind(tenant.id())).await
    }

    pub async fn chunk(&self, file: &FileRow, index: i32) -> Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar(
            "select bytes from jobdock.file_chunks where file_id = $1 and index = $2 and workspace_id = $3",
        );
        let query = query.bind(file.id).bind(index).bind(file.workspace_id);
        Ok(query.fetch_optional(self.database.pool()).await?)
    }

    /// Makes a file whose bytes are yet to come.
    pub async fn expect_file(&self, tenant: Tenant, name: &str, created_by: &str) -> Result<FileId> {
        let query = sqlx::query_scalar(
            "insert into jobdock.files (id, workspace_id, name, state, created_by)
            values (jobdock.new_id(), $1, $2, 'awaited', $3) returning id",
        );
        Ok(query.bind(tenant.id()).bind(name).bind(created_by).fetch_one(self.database.pool()).await?)
    }

    /// Gives the file's name, unless it has been or is being received.
    pub async fn begin_receiving(&self, tenant: Tenant, file: FileId) -> Result<Option<String>> {
        let query = sqlx::query_scalar(
            "update jobdock.files set state = 'receiving' where id = $1 and workspace_id = $2 and state = 'awaited' returning name",
        );
        Ok(query.bind(file).bind(tenant.id()).fetch_optional(self.database.pool()).await?)
    }

    pub async fn put_chunk(&self, tenant: Tenant, file: FileId, index: i32, bytes: &[u8]) -> Result<()> {
        let query = sqlx::query(
            "insert into jobdock.file_chunks (file_id, workspace_id, index, bytes) values ($1, $2, $3, $4)",
        );
        self.database.execute(query.bind(file).bind(tenant.id()).bind(index).bind(bytes)).await
    }

    /// With `output_of`, a job and its lease, the file becomes that job's output. Without an `object`, its bytes are
    /// its chunks. It answers another id if the job has the same output already.
    pub async fn finish_file(
        &self,
        tenant: Tenant,
        file: &StoredFile,
        most_stored: i64,
        output_of: Option<(JobId, Uuid)>,
        object: Option<Uuid>,
    ) -> Result<FileId> {
        let (job, lease) = output_of.unzip();
        let query = sqlx::query_as(
            "select kept_id, changes from jobdock.finish_file($1, $2, $3, $4, $5, $6, $7, $8)",
        );
        let query = query.bind(tenant.id()).bind(file.file_id).bind(file.size).bind(&file.sha256);
        let query = query.bind(most_stored).bind(job).bind(lease).bind(object);
        self.database.transition_value(query).await
    }

    /// Forgets a file that was received in part. With `keep_link`, it can be sent anew.
    pub async fn abandon_file(&self, tenant: Tenant, file: FileId, keep_link: bool) -> Result<()> {
        let query = sqlx::query(match keep_link {
            true => "with reset as (
                    update jobdock.files set state = 'awaited' where id = $1 and workspace_id = $2 and state = 'receiving' returning id)
                delete from jobdock.file_chunks where file_id = (select id from reset)",
            false => "delete from jobdock.files where id = $1 and workspace_id = $2 and state in ('awaited', 'receiving')",
        });
        self.database.execute(query.bind(file).bind(tenant.id())).await
    }

    pub async fn remove_dropped_files(&self, tenant: Tenant) -> Result<()> {
        let query = sqlx::query("select jobdock.remove_dropped_files($1)");
        self.database.execute(query.bind(tenant.id())).await
    }

    pub async fn stored_bytes(&self, reach: &Reach) -> Result<i64> {
        let query = sqlx::query_scalar(
            "select coalesce(sum(jobdock.stored_bytes(id)), 0)::bigint from jobdock.workspaces_within($1) id",
        );
        Ok(query.bind(reach.ids()).fetch_one(self.database.pool()).await?)
    }

    /// Those of `others` that are the job's dependencies or children.
    pub async fn linked_among(&self, tenant: Tenant, job: JobId, others: &[JobId]) -> Result<Vec<JobId>> {
        let query =
            sqlx::query_scalar("select id from unnest($3::uuid[]) id where jobdock.is_linked($1, $2, id)");
        Ok(query.bind(tenant.id()).bind(job).bind(others).fetch_all(self.database.pool()).await?)
    }
}
