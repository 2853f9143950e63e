//! `data_analysis`: infers a spec's columns, and makes or reshapes its table.

use serde_json::json;

use super::{
    failure::Outcome,
    follow::follow,
    run::{Done, Run},
};
use crate::{
    model::built_in::AnalysisInput,
    store::{Recipe, Table},
    tabular,
};

pub async fn perform(run: &Run, input: AnalysisInput) -> Outcome<Done> {
    let Recipe { file_id, options, edits, .. } = run.read_spec(input.spec_id).await?.recipe;
    run.stage("fetching", 0..10);
    let file = run.fetch(file_id).await?;
    run.stage("inferring", 10..80);
    let limits = run.limits();
    let mut analysis =
        run.off_thread(move |watch| tabular::analyze(&file, &options, &edits, &limits, watch)).await?;

    run.stage("making the table", 80..100);
    let (mut effect, spec) = run.take_spec(input.spec_id, false).await?;
    let reshaped = match spec.sql {
        None => effect
            .create_table(Table { name: &spec.table_name, columns: &analysis.columns })
            .await
            .and(Ok(false))?,
        Some(_) => follow(run, &mut effect, &spec, &mut analysis).await?,
    };
    run.pin_spec(&mut effect, &spec).await?;
    if reshaped {
        // The index may hold words of a column that is now masked or dropped.
        effect.publish_search(&spec, None).await?;
    }
    let table = Table { name: &spec.table_name, columns: &analysis.columns };
    effect.save_analysis(spec.id, table, &analysis.warnings, analysis.transformed).await?;
    let result = json!({
        "specId": spec.id, "table": table.qualified_name(), "rowCount": analysis.rows,
        "columnCount": table.kept().count(), "warningCount": analysis.warnings.len(),
    });
    Ok(Done(json!({"result": result}), Some(effect)))
}
