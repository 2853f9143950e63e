//! `data_quality`: scores a file, and looks for personal data in it.

use serde_json::{Value, json};

use super::{
    attempt::{Attempt, Completion},
    failure::JobResult,
};
use crate::{
    data::model::{inputs::QualityInput, spec::SpecStatus},
    model::error::Error,
    tabular::{self, Reading, model::table::Quality},
};

pub async fn perform(attempt: &Attempt, input: QualityInput) -> JobResult<Completion> {
    let spec = match input.spec_id {
        Some(id) => Some(attempt.read_spec(id).await?),
        None => None,
    };
    let file_id = input
        .file_id
        .or(spec.as_ref().map(|spec| spec.recipe.file_id))
        .ok_or_else(|| Error::not_found("file"))?;
    let mut reading = match &spec {
        Some(spec) => attempt.reading(spec, Some(file_id)),
        None => Reading { limits: attempt.limits(), ..Reading::default() },
    };
    reading.options = input.options.unwrap_or(reading.options);
    let columns = spec.filter(|spec| spec.status == SpecStatus::Ready).map(|spec| spec.columns);

    attempt.stage("fetching", 0..10);
    let file = attempt.fetch(file_id).await?;
    attempt.stage("scoring", 10..100);
    let assess = move |watch: tabular::Watch| tabular::assess(&file, &reading, columns.as_deref(), watch);
    match attempt.off_thread(assess).await {
        Err(tabular::Error::File { code: "no_table", message, .. }) => {
            let result = json!({
                "fileId": file_id, "rowCount": 0, "warnings": [], "qualityScore": null, "qualityGrade": null,
                "duplicateRows": 0, "raggedRows": 0, "findings": [],
                "piiFound": false, "piiCount": 0, "piiTypeSummary": {}, "piiMasked": false,
            });
            let shortfall = Some(format!("{message} It was neither scored nor searched for personal data."));
            Ok(Completion { result, shortfall, ..Completion::default() })
        }
        assessed => {
            let assessed = assessed?;
            let mut result =
                json!({"fileId": file_id, "rowCount": assessed.rows, "warnings": assessed.warnings});
            add_to(&mut result, &assessed.quality);
            let metrics = Some(json!({"recordsRead": assessed.rows, "filesProcessed": 1}));
            Ok(Completion { result, metrics, ..Completion::default() })
        }
    }
}

pub fn add_to(result: &mut Value, quality: &Quality) {
    if let (Value::Object(result), Value::Object(quality)) = (result, json!(quality)) {
        result.extend(quality);
    }
}
