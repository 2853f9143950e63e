//! Checking what jobs are given: their input and their files.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Submits;
use crate::{
    model::{
        job_options::JobOptions,
        job_type::{JobType, two_gates},
    },
    queue::{
        access::Caller,
        files::{FileRow, check_hold, held_file, not_open_to_job},
        job_types::{BuiltInRequest, KnownType, NeededFile},
        jobs::JobRow,
        new_jobs::NewJob,
        prelude::*,
    },
};

const MOST_INPUT_FILES: usize = 1_000;

/// Whose right to read its files a new job depends on.
#[derive(Clone, Copy)]
pub enum Submitter<'a> {
    Caller(&'a Caller),
    Parent(&'a JobRow),
}

impl Submits {
    pub(in crate::queue) async fn check_job(
        &self,
        submitter: Submitter<'_>,
        tenant: Tenant,
        known: &KnownType,
        job: &mut NewJob,
    ) -> Result<()> {
        self.check_jobs(submitter, tenant, known, std::slice::from_mut(job), |_, error| error).await
    }

    /// Fills in each job's files and size. `place` puts an error where the job is in the request.
    pub(in crate::queue) async fn check_jobs(
        &self,
        submitter: Submitter<'_>,
        tenant: Tenant,
        known: &KnownType,
        jobs: &mut [NewJob],
        place: impl Fn(usize, Error) -> Error,
    ) -> Result<()> {
        let mut checks = jobs.iter().map(|job| self.check_payloads(known, job)).enumerate();
        let refused = checks.find_map(|(index, checked)| Some((index, checked.err()?)));
        // The caller hears of the first job that is wrong, so those before this one are checked further.
        let sound = refused.as_ref().map_or(jobs.len(), |(index, _)| *index);
        let needed = self.needed_files(tenant, known, &mut jobs[..sound], &place).await?;
        if let Some((index, refusal)) = refused {
            return Err(place(index, refusal));
        }
        if needed.is_empty() {
            return Ok(());
        }

        let ids: Vec<_> = needed.iter().map(|(_, file)| file.id).collect();
        let types =
            if let Submitter::Caller(caller) = submitter { caller.types() } else { &AllowedTypes::ALL };
        let files: HashMap<_, _> =
            self.files.rows(tenant, types, &ids).await?.into_iter().map(|file| (file.id, file)).collect();
        let open_to_parent: HashSet<_> = match submitter {
            Submitter::Parent(parent) => {
                self.files.files_open_to(tenant, parent, &ids).await?.iter().map(|file| file.id).collect()
            }
            Submitter::Caller(_) => HashSet::new(),
        };
        let is_news = |id: &FileId| files.get(id).is_some_and(|file| !file.shows_masked_values);
        let masked = needed.iter().filter(|(_, file)| file.shows_masked_values).map(|(_, file)| file.id);
        let masked = Vec::from_iter(masked.filter(is_news));
        for (index, NeededFile { id, field, .. }) in needed {
            let job = &mut jobs[index];
            let listed = job.input_file_ids.get_or_insert_default();
            if listed.contains(&id) {
                continue;
            }
            let file = match (&field, submitter) {
                (None, _) => unnamed_file(submitter, files.get(&id)),
                (Some(_), Submitter::Caller(caller)) => self.files.readable(caller, files.get(&id)),
                (Some(_), Submitter::Parent(_)) => {
                    files.get(&id).filter(|_| open_to_parent.contains(&id)).ok_or_else(not_open_to_job)
                }
            };
            let file = file.map_err(|error| place(index, Error { field, ..error }))?;
            listed.push(id);
            job.size += file.size;
        }
        self.files.note_masked_values(tenant, &masked).await
    }

    /// Takes the files out of the jobs, and gives each with the index of its job. It also binds built-in jobs.
    async fn needed_files(
        &self,
        tenant: Tenant,
        known: &KnownType,
        jobs: &mut [NewJob],
        place: impl Fn(usize, Error) -> Error,
    ) -> Result<Vec<(usize, NeededFile)>> {
        let mut needed = Vec::new();
        for (index, job) in jobs.iter_mut().enumerate() {
            for (position, id) in job.input_file_ids.take().into_iter().flatten().enumerate() {
                let field = Some(format!("inputFileIds[{position}]"));
                needed.push((index, NeededFile { id, field, shows_masked_values: false }));
            }
        }
        if known.job_type.built_in {
            let requests = jobs
                .iter()
                .map(|job| BuiltInRequest { input: &job.input, requires_release: job.requires_release });
            let bindings =
                self.job_types.built_ins.bind(tenant, &known.job_type.name, &Vec::from_iter(requests)).await;
            for (index, (job, binding)) in jobs.iter_mut().zip(bindings).enumerate() {
                let binding = binding.map_err(|error| place(index, error))?;
                job.spec_id = binding.spec_id;
                job.spec_revision = binding.spec_revision;
                needed.extend(binding.file.map(|file| (index, file)));
            }
        }
        Ok(needed)
    }

    fn check_payloads(&self, known: &KnownType, job: &NewJob) -> Result<()> {
        job.input.check("input", self.common.limits().payload())?;
        if let Some(metadata) = &job.metadata {
            metadata.check_object("metadata", self.common.limits().annotation())?;
        }
        if job.input_file_ids.as_ref().is_some_and(|files| files.len() > MOST_INPUT_FILES) {
            return Err(Error::on_field(
                Code::LimitExceeded,
                "inputFileIds",
                format!("is over the limit of {MOST_INPUT_FILES} files"),
            ));
        }
        check_options(&known.job_type, job)?;
        if job.run_at.zip(job.start_by).is_some_and(|(run_at, start_by)| start_by <= run_at) {
            return Err(Error::invalid("startBy", "must be after runAt"));
        }
        // A built-in's input is checked by reading it, which gives better messages.
        if known.job_type.built_in { Ok(()) } else { known.check_input(&job.input) }
    }

    /// Checks some of the jobs that came from psql or from a retry. True if there may be more.
    pub async fn check_waiting_inputs(&self) -> Result<bool> {
        let mut checked = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for row in self.store.unchecked_jobs().await? {
            let (id, (passed, refused)) = (row.id, checked.entry(row.workspace_id).or_default());
            match self.check_stored_job(row).await {
                Ok(job) => passed.push((id, job)),
                Err(error) if error.code == Code::Unavailable => return Err(error),
                Err(error) => refused.push((id, error.message.replace('\0', ""))),
            }
        }
        let has_checked_any = !checked.is_empty();
        for (workspace, (passed, refused)) in checked {
            self.store.finish_checks(workspace, passed, refused).await?;
        }
        Ok(has_checked_any)
    }

    async fn check_stored_job(&self, row: JobRow) -> Result<NewJob> {
        let system = Caller::system("jobdock");
        let tenant = self.access.enter(&system, row.workspace_id, Scope::Write).await?;
        let known = self.job_types.known_type(system.types(), &row.job_type, "type").await?;
        let mut job = NewJob::new(tenant, &row.job_type, &row.created_by, row.input, JobOptions::default());
        job.input_file_ids = row.input_file_ids;
        job.metadata = row.metadata;
        self.check_job(Submitter::Caller(&system), tenant, &known, &mut job).await?;
        Ok(job)
    }
}

/// A file that a built-in job reads although its request does not name it. A schedule or a call in SQL may be older
/// than the choice of that file, so nobody has vouched for it.
fn unnamed_file<'a>(submitter: Submitter, file: Option<&'a FileRow>) -> Result<&'a FileRow> {
    let file = file.ok_or_else(|| Error::not_found("file"))?;
    match submitter {
        Submitter::Caller(caller) if !caller.is_system() => check_hold(caller, file).and(Ok(file)),
        _ if file.held => Err(held_file()),
        _ => Ok(file),
    }
}

/// Refuses what a request may not ask of this type.
fn check_options(job_type: &JobType, job: &NewJob) -> Result<()> {
    let needs_approval = job_type.requires_approval || job.asks_for_approval();
    if job_type.requires_approval && job.requires_release {
        return Err(Error::invalid(
            "requiresRelease",
            "cannot go with a type that has requiresApproval, as a job has only one gate",
        ));
    } else if needs_approval && (job_type.requires_release || job.requires_release) {
        return Err(two_gates());
    }
    if job.dedupe().is_some_and(|dedupe| dedupe.debounce_seconds.is_some())
        && (needs_approval || job_type.manual)
    {
        return Err(Error::invalid(
            "dedupe.debounceSeconds",
            "cannot be used on a job that needs approval or is manual, as it would replace what a person is reviewing",
        ));
    }
    let Some(options) = job.options().map(|options| &options.asked) else { return Ok(()) };
    for (field, asked, most) in [
        ("maxAttempts", options.max_attempts.map(|attempts| attempts.0), job_type.max_attempts),
        ("timeoutSeconds", options.timeout_seconds.map(|seconds| seconds.0), job_type.timeout_seconds),
    ] {
        if asked > Some(most) {
            return Err(Error::invalid(field, format!("may only lower the type's value, which is {most}")));
        }
    }
    Ok(())
}

/// Checks the input of retries and of jobs that were submitted in SQL, which has no JSON Schema.
pub struct InputChecker(pub Arc<Submits>);

impl BackgroundTask for InputChecker {
    const SIGNAL: Option<Signal<'static>> = Some(Signal::Checks);

    async fn step(&mut self) -> Result<Next> {
        let has_more_to_resubmit = self.0.store.resubmit_deduplicated().await?;
        Ok(Next::now_if(self.0.check_waiting_inputs().await? || has_more_to_resubmit, TICK))
    }
}
