//! `data_load`: a file into a spec's table by COPY, all or nothing.

use std::io::{self, BufWriter, Write};

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    attempt::{Attempt, Completion},
    failure::JobResult,
    staging::StagedLoad,
};
use crate::{
    data::{
        model::inputs::{LoadInput, LoadMode},
        store::{Access, SpecRow, TableWriter},
    },
    model::error::{Error, Result},
    tabular::{self, Loaded},
};

/// Passes what the parsing thread writes to the task that holds the connection.
struct ToDatabase(mpsc::Sender<Vec<u8>>);

impl Write for ToDatabase {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        self.0
            .blocking_send(chunk.to_vec())
            .map(|()| chunk.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn perform(attempt: &Attempt, input: LoadInput) -> JobResult<Completion> {
    let spec = attempt.read_spec(input.spec_id).await?;
    attempt.stage("fetching", 0..10);
    let file_id = input.file_id.unwrap_or(spec.recipe.file_id);
    let file = attempt.fetch(file_id).await?;

    attempt.stage("loading", 10..98);
    let (mut writer, spec) = attempt.take_table(input.spec_id, Access::Write).await?;
    let table = spec.table();
    let staged = StagedLoad::begin(attempt, &mut writer, table, input.mode, file.metadata()?.len()).await?;
    let kept_rows = match input.mode {
        LoadMode::Append => writer.count_rows(table).await?,
        LoadMode::Replace if staged.is_some() => 0,
        LoadMode::Replace => writer.delete_rows(table).await.and(Ok(0))?,
    };
    let (sender, mut chunks) = mpsc::channel(8);
    let (columns, on_bad_row) = (spec.columns.clone(), input.on_bad_row.unwrap_or_default());
    let own_options = input.options.unwrap_or_default();
    let mut reading = attempt.reading(&spec, Some(file_id));
    reading.options = reading.options.overridden_by(&own_options);
    let is_read_as_usual = reading.options == spec.recipe.options;
    let parsed = attempt.off_thread(move |watch| -> tabular::Result<_> {
        let columns = Vec::from_iter(
            columns
                .into_iter()
                .map(|column| column.spelled_as(own_options.date_order, own_options.decimal_mark)),
        );
        let mut rejects = BufWriter::new(tempfile::tempfile()?);
        let mut loaded = tabular::load(
            &file,
            &reading,
            &columns,
            on_bad_row,
            &mut ToDatabase(sender),
            &mut rejects,
            watch,
        )?;
        if input.mode == LoadMode::Replace {
            loaded = loaded.unless_all_were_bad()?;
        }
        Ok((loaded, rejects.into_inner().map_err(io::Error::from)?))
    });
    let copied = match &staged {
        Some(staged) => staged.copy_in(&mut chunks).await?,
        None => {
            let mut copy = writer.copy_in(table, false, tabular::COPY_OPTIONS).await?;
            while let Some(chunk) = chunks.recv().await {
                copy.send(chunk).await?;
            }
            copy.finish().await?
        }
    };
    let (loaded, rejects) = parsed.await?;
    if copied != loaded.written {
        return Err(Error::internal("COPY took another number of rows than were written").into());
    }

    attempt.stage("committing", 98..100);
    let shortfall = loaded.skipped_rows();
    if shortfall.is_some() {
        attempt.add_output("rejects.csv", rejects).await?;
    }
    if let Some(staged) = staged {
        staged.publish(&mut writer).await?;
    }
    attempt.pin_spec(&mut writer, &spec).await?;
    writer.mark_search_stale(&spec).await?;
    if kept_rows == 0 {
        writer.note_sole_load(&spec, is_read_as_usual.then_some(file_id), on_bad_row, loaded.written).await?;
        forget_earlier_rows(&mut writer, &spec).await?;
    }
    let mut result = json!({"table": table.qualified_name(), "rowCount": kept_rows + loaded.written as i64, "warnings": loaded.warnings});
    super::quality::add_to(&mut result, &loaded.quality);
    Ok(Completion { result, metrics: Some(metrics_of(&loaded)), shortfall, writer: Some(writer) })
}

async fn forget_earlier_rows(writer: &mut TableWriter, spec: &SpecRow) -> Result<()> {
    let kept =
        Vec::from_iter(spec.warnings.iter().filter(|warning| !warning.is_about_loaded_rows()).cloned());
    if kept.len() < spec.warnings.len() { writer.save_warnings(spec, &kept).await } else { Ok(()) }
}

pub fn metrics_of(loaded: &Loaded) -> Value {
    json!({
        "recordsRead": loaded.read, "recordsWritten": loaded.written, "recordsRejected": loaded.rejected,
        "filesProcessed": 1,
    })
}
