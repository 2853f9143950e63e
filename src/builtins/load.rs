//! `data_load`: a file into a spec's table by COPY, all or nothing.

use std::io::{self, BufWriter, Write};

use serde_json::json;
use tokio::sync::mpsc;

use super::{
    failure::Outcome,
    run::{Done, Run},
};
use crate::{
    model::{
        built_in::{LoadInput, LoadMode},
        error::Error,
    },
    tabular,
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

pub async fn perform(run: &Run, input: LoadInput) -> Outcome<Done> {
    let spec = run.read_spec(input.spec_id).await?;
    run.stage("fetching", 0..10);
    let file = run.fetch(input.file_id.unwrap_or(spec.recipe.file_id)).await?;

    run.stage("loading", 10..98);
    let (mut effect, spec) = run.take_spec(input.spec_id, false).await?;
    let table = spec.table();
    let kept_rows = match input.mode {
        LoadMode::Append => effect.count_rows(table).await?,
        LoadMode::Replace => effect.delete_rows(table).await.and(Ok(0))?,
    };
    let (sender, mut chunks) = mpsc::channel(8);
    let (options, columns, limits) = (spec.recipe.options.clone(), spec.columns.clone(), run.limits());
    let parsed = run.off_thread(move |watch| -> tabular::Result<_> {
        let mut rejects = BufWriter::new(tempfile::tempfile()?);
        let on_bad_row = input.on_bad_row.unwrap_or_default();
        let loaded = tabular::load(
            &file,
            &options,
            &columns,
            on_bad_row,
            &limits,
            &mut ToDatabase(sender),
            &mut rejects,
            watch,
        )?;
        Ok((loaded, rejects.into_inner().map_err(io::Error::from)?))
    });
    let mut copy = effect.copy_in(table, false, tabular::COPY_OPTIONS).await?;
    while let Some(chunk) = chunks.recv().await {
        copy.send(chunk).await?;
    }
    let (loaded, rejects) = parsed.await?;
    if copy.finish().await? != loaded.written {
        return Err(Error::internal("COPY took another number of rows than were written").into());
    }

    run.stage("committing", 98..100);
    let degraded = loaded.rejected > 0;
    if degraded {
        run.add_output("rejects.csv", rejects).await?;
    }
    run.pin_spec(&mut effect, &spec).await?;
    effect.mark_search_stale(spec.id).await?;
    let mut result = json!({"table": table.qualified_name(), "rowCount": kept_rows + loaded.written as i64, "warnings": loaded.warnings});
    super::quality::add_to(&mut result, &loaded.quality);
    let report = json!({
        "result": result,
        "metrics": {"recordsRead": loaded.read, "recordsWritten": loaded.written, "recordsRejected": loaded.rejected, "filesProcessed": 1},
        "degraded": degraded,
        "statusMessage": degraded.then(|| format!("{} of {} rows were skipped; rejects.csv has them.", loaded.rejected, loaded.read)),
    });
    Ok(Done(report, Some(effect)))
}
