//! From a file to a loaded table in one call.

use std::time::Instant;

use serde::Deserialize;

use super::{
    Data,
    model::{
        guidance::guide_load,
        spec::{AnalyzeSpec, CreateSpec, LoadTable, LoadedTable},
    },
};
use crate::{
    model::guidance::SUGGESTED_WAIT,
    queue::{Caller, prelude::*},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoadResult {
    row_count: i64,
}

impl Data {
    /// The jobs do the work, so it goes on if the wait runs out or the caller hangs up.
    pub async fn load_table(&self, caller: &Caller, request: LoadTable) -> Result<LoadedTable> {
        let LoadTable { name, file_id, content, options, wait } = request;
        let deadline = Instant::now() + Wait::duration(wait.or(Some(Wait(SUGGESTED_WAIT.into()))));
        let wait_left = || Some(Wait(deadline.saturating_duration_since(Instant::now()).as_secs_f64()));

        let recipe =
            CreateSpec { name, file_id, content, options, columns: None, auto_load: Some(true), force: None };
        let draft = self.create_spec(caller, recipe).await?;
        let mut spec = self
            .analyze_spec(caller, draft.spec_id, AnalyzeSpec { wait: wait_left(), ..AnalyzeSpec::default() })
            .await?;
        let Some(load) = spec.last_job_id else {
            return Ok(LoadedTable { spec, row_count: None, load_error: None });
        };

        let load = self.service.jobs.get(caller, load, wait_left()).await?;
        let result =
            load.result.map(|result| result.parse::<LoadResult>()).transpose().map_err(Error::internal)?;
        let row_count = result.map(|result| result.row_count);
        guide_load(&mut spec, &load.summary, row_count);
        let load_error = load.summary.error.filter(|_| load.summary.terminal);
        Ok(LoadedTable { spec, row_count, load_error })
    }
}
