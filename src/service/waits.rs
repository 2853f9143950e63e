//! What a pending job waits for, where its row alone cannot say.

use foldhash::HashMap;

use super::{Service, staffing::Staffing, store::JobRow};
use crate::model::{error::Result, guidance::Waiting, id::JobId, job_state::WaitReason};

impl Service {
    pub(super) async fn waiting_of(&self, row: &JobRow) -> Result<Option<Waiting>> {
        if row.awaits.is_none() {
            return Ok(None);
        }
        Ok(self.waits_of(std::slice::from_ref(row)).await?[0])
    }

    /// One for each row.
    pub(super) async fn waits_of(&self, rows: &[JobRow]) -> Result<Vec<Option<Waiting>>> {
        let staffing = self.staffing().await?;
        let in_line: Vec<_> = rows.iter().filter(|row| may_stand_in_line(row, &staffing)).collect();
        let line_waits = if in_line.is_empty() {
            HashMap::default()
        } else {
            Box::pin(self.store.line_waits(&in_line)).await?
        };
        Ok(rows.iter().map(|row| waiting(row, &line_waits, &staffing)).collect())
    }
}

fn may_stand_in_line(row: &JobRow, staffing: &Staffing) -> bool {
    match row.awaits {
        Some(WaitReason::Key) => true,
        Some(WaitReason::Worker) => staffing.has_rate_limit(&row.job_type),
        _ => false,
    }
}

fn waiting(row: &JobRow, line_waits: &HashMap<JobId, WaitReason>, staffing: &Staffing) -> Option<Waiting> {
    let reason = match (row.awaits?, line_waits.get(&row.id)) {
        (_, Some(&in_line @ (WaitReason::Key | WaitReason::Rate))) => in_line,
        (WaitReason::Key | WaitReason::Worker, _) => staffing.wait_reason(&row.job_type, row.workspace_id),
        (stored, _) => stored,
    };
    Some(Waiting { reason, is_suspended: row.is_suspended })
}
