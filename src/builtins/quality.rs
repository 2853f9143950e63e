//! `data_quality`: scores a file, and looks for personal data in it.

use serde_json::{Value, json};

use super::{
    failure::Outcome,
    run::{Done, Run},
};
use crate::{
    model::{built_in::QualityInput, error::Error, spec::SpecStatus, table::Quality},
    tabular,
};

pub async fn perform(run: &Run, input: QualityInput) -> Outcome<Done> {
    let spec = match input.spec_id {
        Some(id) => Some(run.read_spec(id).await?),
        None => None,
    };
    let file_id = input
        .file_id
        .or(spec.as_ref().map(|spec| spec.recipe.file_id))
        .ok_or_else(|| Error::not_found("file"))?;
    let options = input.options.or(spec.as_ref().map(|spec| spec.recipe.options.clone())).unwrap_or_default();
    let columns = spec.filter(|spec| spec.status == SpecStatus::Ready).map(|spec| spec.columns);

    run.stage("fetching", 0..10);
    let file = run.fetch(file_id).await?;
    run.stage("scoring", 10..100);
    let limits = run.limits();
    let report = match run
        .off_thread(move |watch| tabular::assess(&file, &options, columns.as_deref(), &limits, watch))
        .await
    {
        Err(tabular::Error::File { code: "no_table", message, .. }) => {
            let result = json!({
                "fileId": file_id, "rowCount": 0, "warnings": [], "qualityScore": null, "qualityGrade": null,
                "duplicateRows": 0, "raggedRows": 0, "findings": [],
                "piiFound": false, "piiCount": 0, "piiTypeSummary": {}, "piiMasked": false,
            });
            json!({"result": result, "degraded": true, "statusMessage": format!("{message} It was neither scored nor searched for personal data.")})
        }
        assessed => {
            let assessed = assessed?;
            let mut result =
                json!({"fileId": file_id, "rowCount": assessed.rows, "warnings": assessed.warnings});
            add_to(&mut result, &assessed.quality);
            json!({"result": result, "metrics": {"recordsRead": assessed.rows, "filesProcessed": 1}})
        }
    };
    Ok(Done(report, None))
}

pub fn add_to(result: &mut Value, quality: &Quality) {
    if let (Value::Object(result), Value::Object(quality)) = (result, json!(quality)) {
        result.extend(quality);
    }
}
