//! `data_export`: a spec's table as a file.

use serde_json::json;

use super::{
    attempt::{Attempt, Completion},
    failure::JobResult,
};
use crate::{
    data::{model::inputs::ExportInput, store::Access},
    tabular::{Exporter, model::table::ExportFormat},
};

pub async fn perform(attempt: &Attempt, input: ExportInput) -> JobResult<Completion> {
    attempt.stage("exporting", 0..85);
    let (mut writer, spec) = attempt.take_table(input.spec_id, Access::Read).await?;
    let (format, mask_pii) = (input.format.unwrap_or_default(), input.mask_pii.unwrap_or(false));
    let (columns, reading) = (spec.columns.clone(), attempt.reading(&spec, None));
    let count = writer.count_rows(spec.table()).await?;
    let written = attempt.spool(writer.rows(spec.table()), count, move |rows, file| {
        let mut exporter = Exporter::new(file, format, &columns, &reading, mask_pii);
        for row in rows {
            exporter.row(row.iter())?;
        }
        Ok(exporter.finish().map(drop)?)
    });
    let file = written.await?;

    attempt.stage("storing", 85..100);
    let extension = match format {
        ExportFormat::Csv => "csv",
        ExportFormat::Jsonl => "jsonl",
    };
    let stem = spec.recipe.name.strip_suffix(&format!(".{extension}")).unwrap_or(&spec.recipe.name);
    attempt.add_output(&format!("{stem}.{extension}"), file).await?;
    attempt.pin_spec(&mut writer, &spec).await?;
    let result = json!({"rowCount": count, "format": format, "piiMasked": mask_pii});
    Ok(Completion { result, writer: Some(writer), ..Completion::default() })
}
