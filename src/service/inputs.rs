//! Checking what jobs are given: their input, their files, and for a built-in type its spec.

use std::collections::{HashMap, hash_map::Entry};

use super::{Caller, Service, job_types::KnownType};
use crate::{
    auth::Tenant,
    model::{
        access::Scope,
        built_in::{BuiltIn, DataInput},
        error::{Code, Error, Result},
        id::{FileId, SpecId},
        spec::SpecStatus,
    },
    store::{JobRow, NewJob, SpecRow},
};

const MOST_INPUT_FILES: usize = 1_000;

/// A file that a job names, and the field that names it. The file of its spec has no field.
type Named = (usize, FileId, Option<String>);

impl Service {
    /// Fills in each job's spec, files and size. `place` puts an error where the job is in the request.
    pub(super) async fn check_jobs(
        &self,
        caller: &Caller,
        tenant: Tenant,
        known: &KnownType,
        jobs: &mut [NewJob],
        place: impl Fn(usize, Error) -> Error,
    ) -> Result<()> {
        let built_in = known.job_type.name.parse::<BuiltIn>().ok();
        let mut specs = HashMap::new();
        let mut named: Vec<Named> = Vec::new();
        for (index, job) in jobs.iter_mut().enumerate() {
            self.check_payloads(known, job).map_err(|error| place(index, error))?;
            let listed = job.input_file_ids.take().unwrap_or_default().into_iter().enumerate();
            named.extend(
                listed.map(|(position, file)| (index, file, Some(format!("inputFileIds[{position}]")))),
            );
            if let Some(built_in) = built_in {
                let file = Box::pin(self.bind_spec(tenant, built_in, job, &mut specs))
                    .await
                    .map_err(|error| place(index, error))?;
                named.extend(file.map(|(file, field)| (index, file, field)));
            }
        }
        if named.is_empty() {
            return Ok(());
        }

        let ids: Vec<_> = named.iter().map(|(_, file, _)| *file).collect();
        let files: HashMap<_, _> =
            self.store.files(&tenant.into(), &ids).await?.into_iter().map(|file| (file.id, file)).collect();
        for (index, id, field) in named {
            let file = match field {
                Some(field) => {
                    self.readable(caller, files.get(&id)).map_err(|error| place(index, error.at(field)))?
                }
                None => files.get(&id).ok_or_else(|| Error::not_found("file"))?,
            };
            let job = &mut jobs[index];
            let listed = job.input_file_ids.get_or_insert_default();
            if !listed.contains(&id) {
                listed.push(id);
                job.size += file.size;
            }
        }
        Ok(())
    }

    fn check_payloads(&self, known: &KnownType, job: &NewJob) -> Result<()> {
        let input = job.input.check("input", self.limits().payload())?;
        if let Some(metadata) = &job.metadata {
            metadata.check_object("metadata", self.limits().annotation())?;
        }
        if job.input_file_ids.as_ref().is_some_and(|files| files.len() > MOST_INPUT_FILES) {
            return Err(Error::on_field(
                Code::LimitExceeded,
                "inputFileIds",
                format!("is over the limit of {MOST_INPUT_FILES} files"),
            ));
        }
        if job.run_at.zip(job.start_by).is_some_and(|(run_at, start_by)| start_by <= run_at) {
            return Err(Error::invalid("startBy", "must be after runAt"));
        }
        // A built-in's input is checked by reading it, which gives better messages.
        if known.job_type.built_in { Ok(()) } else { known.check_input(&input) }
    }

    /// Ties a built-in job to its spec as that is now, and gives the file that the job reads.
    async fn bind_spec(
        &self,
        tenant: Tenant,
        built_in: BuiltIn,
        job: &mut NewJob,
        specs: &mut HashMap<SpecId, SpecRow>,
    ) -> Result<Option<(FileId, Option<String>)>> {
        if built_in == BuiltIn::Analysis {
            return Err(Error::invalid("type", "data_analysis is not submitted: analyze the spec instead"));
        }
        if job.requires_release && !built_in.can_be_held() {
            let rule = format!(
                "cannot hold a {built_in}, as a hold does not cover the table; only data_export and data_quality take it"
            );
            return Err(Error::invalid("requiresRelease", rule));
        }
        let input = built_in.read_input(&job.input)?;
        let spec = match input.spec_id().map(|id| specs.entry(id)) {
            None => None,
            Some(Entry::Occupied(known)) => Some(&*known.into_mut()),
            Some(Entry::Vacant(slot)) => {
                let spec = self.store.spec(&tenant.into(), *slot.key()).await?;
                Some(&*slot.insert(spec.ok_or_else(|| Error::not_found("spec").at("input.specId"))?))
            }
        };
        if let Some(spec) = spec {
            if spec.status != SpecStatus::Ready && built_in != BuiltIn::Quality {
                let message = format!("The spec is {}, not ready. Analyze it, and wait for it.", spec.status);
                return Err(Error::new(Code::SpecNotReady, message).at("input.specId"));
            }
            if let DataInput::Index(input) = &input {
                input.columns_of(spec.table().kept())?;
            }
            (job.spec_id, job.spec_revision) = (Some(spec.id), Some(spec.revision));
        }
        let given = match input {
            DataInput::Load(input) => input.file_id,
            DataInput::Quality(input) => input.file_id,
            _ => return Ok(None),
        };
        Ok(given
            .map(|file| (file, Some("input.fileId".into())))
            .or(spec.map(|spec| (spec.recipe.file_id, None))))
    }

    /// Checks some of the jobs that came from psql or from a retry. True if there may be more.
    pub async fn check_waiting_inputs(&self) -> Result<bool> {
        let rows = self.store.unchecked_jobs().await?;
        if rows.is_empty() {
            return Ok(false);
        }
        let (mut passed, mut refused) = (Vec::new(), Vec::new());
        for row in rows {
            let id = row.id;
            match self.check_again(row).await {
                Ok(job) => passed.push((id, job)),
                Err(error) if error.code == Code::Unavailable => return Err(error),
                Err(error) => refused.push((id, error.message.replace('\0', ""))),
            }
        }
        self.store.settle_checks(passed, refused).await?;
        Ok(true)
    }

    async fn check_again(&self, row: JobRow) -> Result<NewJob> {
        let system = Caller::system("jobdock");
        let tenant = self.enter(&system, row.workspace_id, Scope::Write).await?;
        let known = self.known_type(&row.job_type, "type").await?;
        let mut job = [NewJob::new(tenant, &row.job_type, &row.created_by, row.input.unwrap_or_default())];
        job[0].input_file_ids = row.input_file_ids;
        self.check_jobs(&system, tenant, &known, &mut job, |_, error| error).await?;
        let [job] = job;
        Ok(job)
    }
}
