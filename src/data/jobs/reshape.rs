//! Makes a table follow a new analysis by its stored values alone, without losing a row or a digit.

use std::io::{BufWriter, Write};

use super::{attempt::Attempt, failure::JobResult, temporary_files::copy_file};
use crate::{
    data::{
        model::spec::cannot_follow,
        store::{Cells, SpecRow, Table, TableWriter},
    },
    tabular::{
        self, Converter,
        model::table::{Column, ColumnEdit},
    },
};

pub fn converter_for(
    spec: &SpecRow,
    stored: &Column,
    column: &Column,
    edit: &ColumnEdit,
) -> Option<Converter> {
    let (analyzed_file, earlier) = spec.analyzed();
    Converter::new(stored, column, edit, &spec.recipe.options, earlier, analyzed_file == spec.recipe.file_id)
}

/// Where a column's values are now, and what they go through.
struct Source {
    place: usize,
    stored: Column,
    converter: Option<Converter>,
}

/// True if values that were loaded have changed or gone.
pub async fn reshape_table(
    attempt: &Attempt,
    writer: &mut TableWriter,
    spec: &SpecRow,
    columns: &[Column],
) -> JobResult<bool> {
    let (old, new) = (spec.table(), Table { columns, ..spec.table() });
    let edits = tabular::edits_by_column(columns, &spec.recipe.edits);
    let source_of = |(column, edit)| {
        let (place, stored) = old.kept().enumerate().find(|(_, stored)| stored.same_source(column))?;
        Some(Source { place, stored: stored.clone(), converter: converter_for(spec, stored, column, edit) })
    };
    let mut sources =
        Vec::from_iter(columns.iter().zip(&edits).filter(|(column, _)| !column.drop).map(source_of));
    if sources.iter().flatten().all(|source| source.converter.is_none()) {
        writer.reshape(old, new, false).await?;
        return Ok(sources.iter().flatten().count() < old.kept().count());
    }

    let count = writer.count_rows(old).await?;
    let converted = attempt.spool(writer.rows(old), count, move |rows, file| {
        let mut out = BufWriter::new(file);
        for row in rows {
            write_converted(&row, &mut sources, &mut out)?;
        }
        Ok(out.flush()?)
    });
    let converted = converted.await?;
    writer.reshape(old, new, true).await?;
    copy_file(converted, writer.copy_in(new, true, "(format csv, encoding 'UTF8')").await?).await?;
    Ok(true)
}

fn write_converted(row: &Cells, sources: &mut [Option<Source>], out: &mut impl Write) -> JobResult<()> {
    let cells = Vec::from_iter(row.iter());
    write!(out, "{}", row.row_number())?;
    for source in sources {
        let value = match source.as_mut().and_then(|source| Some((cells[source.place]?, source))) {
            Some((value, Source { stored, converter: Some(converter), .. })) => {
                converter.convert(value).map_err(|why| cannot_follow(stored, &why))?
            }
            unchanged => unchanged.map(|(value, _)| value.to_owned()),
        };
        // In COPY's CSV, only an empty cell without quotes is null.
        match value {
            Some(value) => write!(out, ",\"{}\"", value.replace('"', "\"\""))?,
            None => write!(out, ",")?,
        }
    }
    Ok(writeln!(out)?)
}
