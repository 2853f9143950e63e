//! Makes a table that exists follow a new analysis, without losing a row or a digit.

use std::io::{BufWriter, Write};

use futures_util::TryStreamExt;

use super::{attempt::Attempt, failure::JobResult, temporary_files::pieces_of};
use crate::{
    data::{
        model::{spec::cannot_follow, table::Column},
        store::{SpecRow, Table, TableWriter},
        tabular::{self, Analysis, Converter, warning},
    },
    model::error::{Code, Error},
};

/// True if values that were loaded have changed or gone.
pub async fn reshape_table(
    attempt: &Attempt,
    writer: &mut TableWriter,
    spec: &SpecRow,
    analysis: &mut Analysis,
) -> JobResult<bool> {
    let old = spec.table();
    let rows = writer.count_rows(old).await?;
    if rows == 0 {
        writer.reshape(old, Table { columns: &analysis.columns, ..old }, false).await?;
        return Ok(false);
    }
    reconcile(attempt, spec, analysis).await?;

    let new = Table { columns: &analysis.columns, ..old };
    // For each new column: where its values are now, and what they go through.
    let sources: Vec<_> = new
        .kept()
        .map(|column| {
            let (place, stored) = old.kept().enumerate().find(|(_, stored)| stored.same_source(column))?;
            let converter = Converter::is_needed(stored, column)
                .then(|| Converter::new(stored, column, &spec.recipe.options));
            Some((place, stored.clone(), converter))
        })
        .collect();
    if sources.iter().flatten().all(|(.., converter)| converter.is_none()) {
        writer.reshape(old, new, false).await?;
        return Ok(sources.iter().flatten().count() < old.kept().count());
    }

    let converted = attempt.spool(writer.rows(old), rows, move |rows, file| {
        let mut out = BufWriter::new(file);
        for row in rows {
            let cells: Vec<_> = row.iter().collect();
            write!(out, "{}", row.row_number())?;
            for source in &sources {
                let value = match source
                    .as_ref()
                    .and_then(|(place, stored, converter)| Some((cells[*place]?, stored, converter)))
                {
                    Some((value, stored, Some(converter))) => {
                        converter.convert(value).map_err(|why| cannot_follow(stored, &why))?
                    }
                    unchanged => unchanged.map(|(value, ..)| value.to_owned()),
                };
                // In COPY's CSV, only an empty cell without quotes is null.
                match value {
                    Some(value) => write!(out, ",\"{}\"", value.replace('"', "\"\""))?,
                    None => write!(out, ",")?,
                }
            }
            writeln!(out)?;
        }
        Ok(out.flush()?)
    });
    let mut pieces = pieces_of(converted.await?)?;
    writer.reshape(old, new, true).await?;
    let mut copy = writer.copy_in(new, true, "(format csv, encoding 'UTF8')").await?;
    while let Some(piece) = pieces.try_next().await? {
        copy.send(piece.into()).await?;
    }
    copy.finish().await?;
    Ok(true)
}

/// Squares what the file suggests with what is loaded. A type that was only inferred gives way to the rows.
async fn reconcile(attempt: &Attempt, spec: &SpecRow, analysis: &mut Analysis) -> JobResult<()> {
    if let Some(missing) =
        spec.table().kept().find(|stored| !analysis.columns.iter().any(|column| column.same_source(stored)))
    {
        let message = format!(
            "The file no longer has the column {:?}, which the loaded rows do. Undo the edit, or make a new spec.",
            missing.source
        );
        return Err(Error::new(Code::IncompatibleEdit, message).into());
    }
    let unedited: Vec<_> = analysis.columns.iter().map(Column::unedited).collect();
    for (index, column) in analysis.columns.iter_mut().enumerate().filter(|(_, column)| !column.drop) {
        let name = column.name.clone();
        let mut warn =
            |code, message| analysis.warnings.push(warning(code, Some(&name), Some("columns"), message));
        let Some(stored) = spec.table().kept().find(|stored| stored.same_source(column)) else {
            warn(
                "column_added",
                format!("Column {name:?} is new, so it is empty in the rows already loaded."),
            );
            continue;
        };
        let is_asked =
            column.mask != stored.mask || tabular::is_retyped(&unedited, &spec.recipe.edits, index);
        if Converter::is_needed(stored, column) && !is_asked {
            let converter = Converter::new(stored, column, &spec.recipe.options);
            let follows =
                |value: &str| converter.convert(value).map(drop).map_err(|why| cannot_follow(stored, &why));
            match attempt.data.store.check_values(spec, stored, follows).await {
                Err(error) if error.code == Code::IncompatibleEdit => {
                    warn("type_kept", format!("{error} It stays {}.", stored.kind.sql()));
                    column.kind = stored.kind;
                }
                checked => checked?,
            }
        } else if column.kind == stored.kind && is_read_otherwise(stored, column) {
            warn(
                "rows_read_otherwise",
                format!(
                    "The loaded rows of column {name:?} were read another way. Load them again, with mode replace."
                ),
            );
        }
    }
    Ok(())
}

fn is_read_otherwise(stored: &Column, column: &Column) -> bool {
    stored.date_order.zip(column.date_order).is_some_and(|(was, is)| was != is)
        || stored.decimal_mark.zip(column.decimal_mark).is_some_and(|(was, is)| was != is)
}
