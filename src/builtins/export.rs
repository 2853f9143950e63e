//! `data_export`: a spec's table as a file.

use serde_json::json;

use super::{
    failure::Outcome,
    run::{Done, Run},
};
use crate::{
    model::{built_in::ExportInput, table::ExportFormat},
    tabular::Exporter,
};

pub async fn perform(run: &Run, input: ExportInput) -> Outcome<Done> {
    run.stage("exporting", 0..85);
    let (mut effect, spec) = run.take_spec(input.spec_id, true).await?;
    let (format, mask_pii) = (input.format.unwrap_or_default(), input.mask_pii.unwrap_or(false));
    let (columns, options) = (spec.columns.clone(), spec.recipe.options.clone());
    let count = effect.count_rows(spec.table()).await?;
    let written = run.spool(effect.rows(spec.table()), count, move |rows, file| {
        let mut exporter = Exporter::new(file, format, &columns, mask_pii).readable_with(&options);
        for row in rows {
            exporter.row(row.iter())?;
        }
        Ok(exporter.finish().map(drop)?)
    });
    let file = written.await?;

    run.stage("storing", 85..100);
    let extension = match format {
        ExportFormat::Csv => "csv",
        ExportFormat::Jsonl => "jsonl",
    };
    let stem = spec.recipe.name.strip_suffix(&format!(".{extension}")).unwrap_or(&spec.recipe.name);
    run.add_output(&format!("{stem}.{extension}"), file).await?;
    run.pin_spec(&mut effect, &spec).await?;
    Ok(Done(json!({"result": {"rowCount": count, "format": format, "piiMasked": mask_pii}}), Some(effect)))
}
