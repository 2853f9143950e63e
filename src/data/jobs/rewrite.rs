//! Writes a table's rows anew after an edit: from the spec's own file if they all came from it, or else from themselves.
//!
//! Either way, all new rows are in a temporary file before the table is touched. So readers wait only for the COPY,
//! and a row that does not fit changes nothing.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
};

use super::{
    attempt::Attempt,
    failure::{Failure, JobResult},
    reconcile::converter_for,
    temporary_files::copy_file,
};
use crate::{
    data::{
        model::spec::cannot_follow,
        store::{Cells, SoleLoad, SpecRow, Table, TableWriter},
    },
    model::error::{Code, Error},
    tabular::{
        self, Analysis, BAD_ROWS, Converter, Loaded,
        model::table::{Column, OnBadRow, Warning},
        warning,
    },
};

pub struct Rewrite<'a> {
    pub attempt: &'a Attempt,
    pub writer: &'a mut TableWriter,
    pub spec: &'a SpecRow,
}

/// Where a column's values are now, and what they go through.
struct Source {
    place: usize,
    stored: Column,
    converter: Option<Converter>,
}

impl Rewrite<'_> {
    /// `asked` is the analysis's own `onBadRow`.
    pub async fn read_again(
        self,
        file: File,
        analysis: &mut Analysis,
        earlier: SoleLoad,
        asked: Option<OnBadRow>,
    ) -> JobResult<Loaded> {
        let Self { attempt, writer, spec } = self;
        attempt.stage("reading the file again", 80..95);
        let (reading, columns) = (attempt.reading(spec, Some(spec.recipe.file_id)), analysis.columns.clone());
        let on_bad_row = asked.unwrap_or(earlier.on_bad_row);
        let read = attempt.off_thread(move |watch| -> tabular::Result<_> {
            let (mut rows, mut rejects) = (tempfile::tempfile()?, BufWriter::new(tempfile::tempfile()?));
            let loaded =
                tabular::load(&file, &reading, &columns, on_bad_row, &mut rows, &mut rejects, watch)?;
            Ok((loaded.unless_all_were_bad()?, rows, rejects.into_inner().map_err(io::Error::from)?))
        });
        let (loaded, rows, rejects) = read.await.map_err(refusal)?;

        if asked.is_none() && loaded.rejected > 0 && loaded.written < earlier.row_count {
            let message = format!(
                "With this edit only {} of the table's {} rows would load, so they stay as they were. To load those, set onBadRow to skip.",
                loaded.written, earlier.row_count
            );
            return Err(Error::new(Code::IncompatibleEdit, message).into());
        }
        if let Some(skipped) = loaded.skipped_rows() {
            attempt.add_output("rejects.csv", rejects).await?;
            analysis.warnings.retain(|warning| warning.code != BAD_ROWS);
            let message = format!("When the file was read again, {skipped}");
            analysis.warnings.push(warning(Warning::ROWS_SKIPPED, None, None, message));
        }
        analysis.warnings.extend(loaded.warnings.iter().filter(|warning| warning.column.is_some()).cloned());

        attempt.stage("replacing the rows", 95..100);
        let new = Table { columns: &analysis.columns, ..spec.table() };
        copy_file(rows, writer.refill(spec.table(), new, false).await?).await?;
        Ok(loaded)
    }

    /// Loses no row, no digit, and no value of a column that was added in SQL. True if any have changed or gone.
    pub async fn convert(self, columns: &[Column]) -> JobResult<bool> {
        let Self { attempt, writer, spec } = self;
        let own = Vec::from_iter(writer.own_columns(spec).await?.into_iter().map(Column::added_in_sql));
        let [old, new] = [&spec.columns, columns].map(|columns| [columns, &own].concat());
        let [old, new] = [&old, &new].map(|columns| Table { columns, ..spec.table() });
        let edits = tabular::edits_by_column(new.columns, &spec.recipe.edits);
        let source_of = |(column, edit)| {
            let (place, stored) = old.kept().enumerate().find(|(_, stored)| stored.same_source(column))?;
            let converter = converter_for(spec, stored, column, edit).filter(|_| !own.contains(stored));
            Some(Source { place, stored: stored.clone(), converter })
        };
        let mut sources =
            Vec::from_iter(new.columns.iter().zip(&edits).filter(|(column, _)| !column.drop).map(source_of));
        if sources.iter().flatten().all(|source| source.converter.is_none()) {
            writer.alter_columns(old, new).await?;
            return Ok(sources.iter().flatten().count() < old.kept().count());
        }

        let count = writer.count_rows(old).await?;
        let converted = attempt.spool(writer.rows(old), count, move |rows, file| {
            let mut out = BufWriter::new(file);
            for row in rows {
                out.write_all(converted_line(&row, &mut sources)?.as_bytes())?;
            }
            Ok(out.flush()?)
        });
        let converted = converted.await?;
        let triggers = writer.disable_triggers(old).await?;
        copy_file(converted, writer.refill(old, new, true).await?).await?;
        writer.enable_triggers(new, triggers).await?;
        Ok(true)
    }
}

fn converted_line(row: &Cells, sources: &mut [Option<Source>]) -> JobResult<String> {
    let (cells, mut line) = (Vec::from_iter(row.iter()), row.row_number().to_string());
    for source in sources {
        let value = match source.as_mut().and_then(|source| Some((cells[source.place]?, source))) {
            Some((value, Source { stored, converter: Some(converter), .. })) => {
                converter.convert(value).map_err(|why| cannot_follow(stored, &why))?
            }
            unchanged => unchanged.map(|(value, _)| value.to_owned()),
        };
        line.push('\t');
        match value {
            Some(value) => tabular::write_escaped(&value, &mut line),
            None => line.push_str("\\N"),
        }
    }
    Ok(line + "\n")
}

fn refusal(error: tabular::Error) -> Failure {
    let mut failure = Failure::from(error);
    if !failure.retry {
        failure.error = format!(
            "The file does not load with this edit, so the rows stay as they were. {}",
            failure.error
        );
        failure.details["code"] = Code::IncompatibleEdit.to_string().into();
    }
    failure
}
