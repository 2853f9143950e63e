//! `data_analysis`: infers a spec's columns, and makes or reshapes its table.

use serde_json::json;

use super::{
    attempt::{Attempt, Completion},
    failure::JobResult,
    reshape::reshape_table,
};
use crate::data::{
    model::inputs::AnalysisInput,
    store::{Access, Recipe, Table},
    tabular,
};

pub async fn perform(attempt: &Attempt, input: AnalysisInput) -> JobResult<Completion> {
    attempt.show_progress_in(input.spec_id);
    let Recipe { file_id, options, edits, .. } = attempt.read_spec(input.spec_id).await?.recipe;
    attempt.stage("fetching", 0..10);
    let file = attempt.fetch(file_id).await?;
    attempt.stage("inferring", 10..80);
    let limits = attempt.limits();
    let mut analysis =
        attempt.off_thread(move |watch| tabular::analyze(&file, &options, &edits, &limits, watch)).await?;

    attempt.stage("making the table", 80..100);
    let (mut writer, spec) = attempt.take_table(input.spec_id, Access::Write).await?;
    let reshaped = match spec.sql {
        None => writer
            .create_table(Table { name: &spec.table_name, columns: &analysis.columns })
            .await
            .and(Ok(false))?,
        Some(_) => reshape_table(attempt, &mut writer, &spec, &mut analysis).await?,
    };
    attempt.pin_spec(&mut writer, &spec).await?;
    if reshaped {
        // The index may hold words of a column that is now masked or dropped.
        writer.publish_search(&spec, None).await?;
    }
    let table = Table { name: &spec.table_name, columns: &analysis.columns };
    writer.save_analysis(spec.id, table, &analysis.warnings, analysis.transformed).await?;
    let result = json!({
        "specId": spec.id, "table": table.qualified_name(), "rowCount": analysis.rows,
        "columnCount": table.kept().count(), "warningCount": analysis.warnings.len(),
    });
    Ok(Completion { result, writer: Some(writer), ..Completion::default() })
}
