//! `data_index`: builds a new search generation while the one before goes on serving.

use serde_json::json;

use super::{
    attempt::{Attempt, Completion},
    failure::JobResult,
};
use crate::{
    data::{model::inputs::IndexInput, store::Access},
    model::error::Error,
};

const ROWS_PER_STEP: usize = 20_000;

pub async fn perform(attempt: &Attempt, input: IndexInput) -> JobResult<Completion> {
    attempt.stage("extracting", 0..70);
    let (mut writer, spec) = attempt.take_table(input.spec_id, Access::Write).await?;
    let columns = input.columns_of(spec.table().kept())?;
    let generation = spec.last_generation + 1;
    let (first, last) = writer.create_search_table(&spec, generation).await?;
    let mut rows = 0;
    for start in (first..=last).step_by(ROWS_PER_STEP) {
        attempt.advance((start - first) as f32 / (last - first + 1) as f32);
        rows += writer
            .fill_search_table(&spec, generation, &columns, start..start + ROWS_PER_STEP as i64)
            .await?;
    }
    attempt.stage("indexing", 70..98);
    writer.index_search_table(&spec, generation).await?;

    attempt.stage("publishing", 98..100);
    if !attempt.commit().await? {
        // A cancel came first. Any failure now ends the job as cancelled, and the build is rolled back.
        return Err(Error::unavailable().into());
    }
    attempt.pin_spec(&mut writer, &spec).await?;
    writer.publish_search(&spec, Some(generation)).await?;
    let result = json!({
        "generation": generation,
        "evictedGenerations": Vec::from_iter(spec.search_generation),
        "columns": columns.iter().map(|column| &column.name).collect::<Vec<_>>(),
        "rowCount": rows,
    });
    Ok(Completion { result, writer: Some(writer), ..Completion::default() })
}
