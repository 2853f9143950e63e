//! Makes a table whose rows all come from the spec's own file follow an edit, by loading that file again.

use std::{
    fs::File,
    io::{self, BufWriter},
};

use super::{
    attempt::Attempt,
    failure::{Failure, JobResult},
    temporary_files::copy_file,
};
use crate::{
    data::store::{SoleLoad, SpecRow, Table, TableWriter},
    model::error::{Code, Error},
    tabular::{
        self, Analysis, Loaded,
        model::table::{Column, OnBadRow, Warning},
        warning,
    },
};

/// False if columns are only renamed or dropped.
pub fn changes_the_reading(spec: &SpecRow, new: Table) -> bool {
    let is_read_alike = |(stored, column): (&Column, &Column)| {
        // A row that was skipped for its cell in this column may be a good one without it.
        let may_mend_rows = column.drop && !stored.drop && column.kind != column.inferred_type;
        !may_mend_rows && (column.drop || *column == Column { name: column.name.clone(), ..stored.clone() })
    };
    spec.analyzed() != (spec.recipe.file_id, &spec.recipe.options)
        || spec.columns.len() != new.columns.len()
        || !spec.columns.iter().zip(new.columns).all(is_read_alike)
}

pub struct Reread<'a> {
    pub attempt: &'a Attempt,
    pub spec: &'a SpecRow,
    pub earlier: SoleLoad,
    pub asked: Option<OnBadRow>,
}

impl Reread<'_> {
    pub fn on_bad_row(&self) -> OnBadRow {
        self.asked.unwrap_or(self.earlier.on_bad_row)
    }

    /// The whole file is read before the table is touched, so that readers wait only for the COPY.
    pub async fn run(
        self,
        file: File,
        writer: &mut TableWriter,
        analysis: &mut Analysis,
    ) -> JobResult<Loaded> {
        let (on_bad_row, Self { attempt, spec, earlier, asked }) = (self.on_bad_row(), self);
        attempt.stage("reading the file again", 80..95);
        let (reading, columns) = (attempt.reading(spec, Some(spec.recipe.file_id)), analysis.columns.clone());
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
            analysis.warnings.retain(|warning| warning.code != "bad_rows");
            let message = format!("When the file was read again, {skipped}");
            analysis.warnings.push(warning(Warning::ROWS_SKIPPED, None, None, message));
        }
        analysis.warnings.extend(loaded.warnings.iter().filter(|warning| warning.column.is_some()).cloned());

        attempt.stage("replacing the rows", 95..100);
        let new = Table { columns: &analysis.columns, ..spec.table() };
        writer.start_over(spec.table()).await?;
        writer.reshape(spec.table(), new, false).await?;
        copy_file(rows, writer.copy_in(new, false, tabular::COPY_OPTIONS).await?).await?;
        Ok(loaded)
    }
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
