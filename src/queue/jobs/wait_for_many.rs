//! Waiting for several jobs at once.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{Jobs, detail::Detail, row::JobRow};
use crate::{
    model::{
        job_fields::Picked,
        job_request::{Until, WaitForJobs, WaitedJobs},
    },
    queue::{access::Caller, prelude::*},
};

const MOST_AWAITED: usize = 1_000;
/// As a document, as the tree that MCP makes of it, and as the text of the answer.
const COPIES: usize = 3;

impl Jobs {
    pub async fn wait_for(&self, caller: &Caller, request: WaitForJobs) -> Result<WaitedJobs> {
        let reach = self.access.reach(caller, Scope::Read).await?;
        let (ids, fields) = (request.job_ids, request.fields.as_ref());
        if !(1..=MOST_AWAITED).contains(&ids.len()) {
            return Err(Error::invalid("jobIds", format!("must name from 1 to {MOST_AWAITED} jobs")));
        }
        let detail = Detail::needed_in_list(fields)?;
        let mut waiter =
            self.access.waiter(caller, ids.iter().copied().map(Topic::Job), Wait::duration(request.wait));
        let is_met = |open: &[JobId]| match request.until.unwrap_or_default() {
            Until::Any => open.len() < ids.len(),
            Until::All => open.is_empty(),
        };

        let mut rows = self.find_all(detail, caller, &reach, &ids).await?;
        for workspace in rows.iter().map(|row| row.workspace_id).collect::<BTreeSet<_>>() {
            self.access.enter(caller, workspace, Scope::Read).await?;
        }
        let mut open = open_among(&ids, &rows);
        if !is_met(&open) && request.wait.is_some() {
            drop(rows);
            // Only the open ones are read again, so that waiting on many costs less as they end.
            while !is_met(&open) && waiter.woken().await? {
                open = open_among(&open, &self.rows.jobs_in(Detail::Progress, &reach, &open).await?);
            }
            rows = self.find_all(detail, caller, &reach, &ids).await?;
            open = open_among(&ids, &rows);
        }
        let items = one_for_each(&ids, self.picked_summaries(caller, rows, fields).await?)?;
        Ok(WaitedJobs { done: is_met(&open), open_job_ids: open, items })
    }

    /// Each once, in the order given.
    async fn find_all(
        &self,
        detail: Detail,
        caller: &Caller,
        reach: &Reach,
        ids: &[JobId],
    ) -> Result<Vec<JobRow>> {
        let rows = self.rows.jobs_in(detail, reach, ids).await?;
        let found: HashSet<_> =
            rows.iter().filter(|row| caller.types().includes(&row.counted_type)).map(|row| row.id).collect();
        match ids.iter().position(|id| !found.contains(id)) {
            Some(missing) => Err(self.no_such_job(caller).await.at(format!("jobIds[{missing}]"))),
            None => Ok(rows),
        }
    }
}

fn open_among(ids: &[JobId], rows: &[JobRow]) -> Vec<JobId> {
    let open: HashSet<_> = rows.iter().filter(|row| !row.status.is_terminal()).map(|row| row.id).collect();
    ids.iter().copied().filter(|id| open.contains(id)).collect()
}

/// `documents` has each job once, in the order of `ids`. A job that is named again is copied, and each copy is charged.
fn one_for_each(ids: &[JobId], documents: Vec<Picked<JobSummary>>) -> Result<Vec<Picked<JobSummary>>> {
    let mut documents = documents.into_iter();
    let mut first_places = HashMap::<JobId, usize>::default();
    let mut items: Vec<Picked<JobSummary>> = Vec::with_capacity(ids.len());
    for (place, id) in ids.iter().enumerate() {
        let first_place = *first_places.entry(*id).or_insert(place);
        if first_place == place {
            items.extend(documents.next());
        } else {
            let copy = Json::of(&items[first_place]);
            budget::charge(COPIES * copy.text().len())?;
            items.push(Picked::Part(copy));
        }
    }
    Ok(items)
}
