//! Listing and counting the jobs that match a filter.

use super::{Jobs, detail::Detail};
use crate::{
    model::{
        job_fields::Picked,
        job_filter::{Conditions, CountJobs, GroupKey, JobCount, JobCounts, ListJobs},
    },
    queue::{access::Caller, prelude::*},
};

impl Jobs {
    pub async fn list(&self, caller: &Caller, request: ListJobs) -> Result<Page<Picked<JobSummary>>> {
        let reach = self.access.span(caller, Scope::Read).await?;
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let detail = Detail::needed_in_list(request.fields.as_ref())?;
        let page = self.store.list_jobs(detail, &reach, &request.conditions(caller.types()), &window).await?;
        self.summary_page(caller, page, request.fields.as_ref()).await
    }

    pub async fn count(&self, caller: &Caller, request: CountJobs) -> Result<JobCounts> {
        let reach = self.access.span(caller, Scope::Read).await?;
        let conditions = request.conditions(caller.types());
        Ok(JobCounts {
            items: self.counts(&reach, &conditions, &request.group_by.unwrap_or_default().0).await?,
        })
    }

    pub(in crate::queue) async fn counts(
        &self,
        reach: &Reach,
        conditions: &Conditions,
        keys: &[GroupKey],
    ) -> Result<Vec<JobCount>> {
        let time_limit = Duration::from_secs(self.common.limits().max_query_seconds.into());
        let counts = self.store.count_jobs(reach, conditions, keys, time_limit).await?;
        Ok(if counts.is_empty() && keys.is_empty() { vec![JobCount::default()] } else { counts })
    }
}
