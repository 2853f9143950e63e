//! A transaction in which a built-in job does its work. It commits together with the job's completion, and if the
//! lease has been lost, both roll back. It has a connection of its own, so that it never starves requests of one.

use sqlx::{Connection, PgConnection};

use super::BuiltInWorker;
use crate::{
    database::WithChanges,
    model::worker::Report,
    queue::{
        commits::ReportVerdict,
        prelude::*,
        reports::{Applied, apply_report},
    },
};

pub struct JobTransaction {
    connection: PgConnection,
    tenant: Tenant,
    job: JobId,
    handle: TransactionHandle,
}

/// Names a transaction, and no later user of its process id.
#[derive(Clone, Copy, sqlx::FromRow)]
pub struct TransactionHandle {
    pid: i32,
    began_at: DateTime<Utc>,
}

impl BuiltInWorker {
    pub async fn begin_transaction(&self, tenant: Tenant, job: JobId) -> Result<JobTransaction> {
        let mut connection = self.common.database.connect().await?;
        // The connection check ends a long statement when this process has died, which frees its locks.
        let begin = "begin;
            set local client_connection_check_interval = '1s';
            set local statement_timeout = 0;
            set local idle_in_transaction_session_timeout = 0;
            set local client_min_messages = error";
        sqlx::raw_sql(begin).execute(&mut connection).await?;
        sqlx::raw_sql(crate::database::NO_TRANSACTION_TIMEOUT).execute(&mut connection).await?;
        let handle = sqlx::query_as("select pg_backend_pid() as pid, now() as began_at")
            .fetch_one(&mut connection)
            .await?;
        Ok(JobTransaction { connection, tenant, job, handle })
    }

    /// Commits only if the job's lease still holds, which makes the work happen exactly once.
    pub async fn commit_transaction(&self, transaction: JobTransaction, completion: Report) -> Result<()> {
        let JobTransaction { mut connection, tenant, .. } = transaction;
        let completion = self.reports.check_report(completion)?;
        let WithChanges(Applied { verdicts, .. }, changes) =
            apply_report(tenant, &completion.report).fetch_one(&mut connection).await?;
        if verdicts == [ReportVerdict::Ok] {
            sqlx::raw_sql("commit").execute(&mut connection).await?;
            self.common.database.announcer().announce(changes);
        }
        Ok(connection.close().await?)
    }

    /// Ends the transaction, whatever it is doing, and waits until it has gone.
    pub async fn abort_transaction(&self, handle: TransactionHandle) -> Result<()> {
        let query = sqlx::query(
            "select pg_terminate_backend(pid, 10000) from pg_stat_activity where pid = $1 and xact_start = $2",
        );
        self.common.database.execute(query.bind(handle.pid).bind(handle.began_at)).await
    }
}

impl JobTransaction {
    pub fn connection(&mut self) -> &mut PgConnection {
        &mut self.connection
    }

    pub fn handle(&self) -> TransactionHandle {
        self.handle
    }

    /// The lock order has the job before anything of the work's own. From here on, heartbeats wait.
    pub async fn lock_job(&mut self) -> Result<()> {
        sqlx::query("select jobdock.lock_families($1, array[$2])")
            .bind(self.tenant.id())
            .bind(self.job)
            .execute(&mut self.connection)
            .await?;
        Ok(())
    }
}
