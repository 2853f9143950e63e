//! `data_index`: builds a new search generation while the one before goes on serving.

use serde_json::json;

use super::{
    failure::Outcome,
    run::{Done, Run},
};
use crate::model::{built_in::IndexInput, error::Error, worker};

const ROWS_PER_STEP: usize = 20_000;

pub async fn perform(run: &Run, input: IndexInput) -> Outcome<Done> {
    run.stage("extracting", 0..70);
    let (mut effect, spec) = run.take_spec(input.spec_id, false).await?;
    let columns = input.columns_of(spec.table().kept())?;
    let generation = spec.last_generation + 1;
    let (first, last) = effect.create_search_table(&spec, generation).await?;
    let mut rows = 0;
    for start in (first..=last).step_by(ROWS_PER_STEP) {
        run.advance((start - first) as f32 / (last - first + 1) as f32);
        rows += effect
            .fill_search_table(&spec, generation, &columns, start..start + ROWS_PER_STEP as i64)
            .await?;
    }
    run.stage("indexing", 70..98);
    effect.index_search_table(&spec, generation).await?;

    run.stage("publishing", 98..100);
    if run.report("commit", json!({"stage": "publishing"}), None).await? != worker::Outcome::Ok {
        // A cancel came first. Any failure now ends the job as cancelled, and the build is rolled back.
        return Err(Error::unavailable().into());
    }
    run.pin_spec(&mut effect, &spec).await?;
    effect.publish_search(&spec, Some(generation)).await?;
    let result = json!({
        "generation": generation,
        "evictedGenerations": Vec::from_iter(spec.search_generation),
        "columns": columns.iter().map(|column| &column.name).collect::<Vec<_>>(),
        "rowCount": rows,
    });
    Ok(Done(json!({"result": result}), Some(effect)))
}
