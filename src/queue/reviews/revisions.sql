-- When a reviewer asks for changes, the job is made again, and the new one takes its place in the workflow.

-- It has the old job's submitter, and is let in whatever the workspace's maxPendingJobs.
create function create_revision(old jobs, actor text, note text, out id uuid, out changes change[])
language plpgsql as $$
declare
    at timestamptz := clock_timestamp();
    new_id uuid := root_id(id_time(at), random_family());
    request requested_job := with_dependencies_of(
        old, same_request(old, old.created_by), takes_newest_retries => false);
    revision jobs;
begin
    request.spec_revision := old.spec_revision;
    request.options := coalesce(request.options, '{}')
        || jsonb_strip_nulls(jsonb_build_object(
            'spawnedBy', old.spawned_by, 'step', old.step,
            'scheduleName', old.schedule_name, 'scheduledFor', old.scheduled_for));
    perform require_one_gate(request);
    changes := store_jobs(old.workspace_id, array[request], array[new_id], batch => null, at => at, checked => true);

    select * into revision from jobs where workspace_id = old.workspace_id and jobs.id = new_id;
    perform set_feedback(revision,
        (context_of(old.workspace_id, old.id)).feedback
            || json_build_object('note', note, 'by', actor, 'result', old.result));
    update jobs set revised_as = new_id where workspace_id = old.workspace_id and jobs.id = old.id;
    update jobs set revised_as = revision.release_id where workspace_id = old.workspace_id and jobs.id = old.release_id;
    id := new_id;
end $$;

create function set_feedback(job jobs, notes json[]) returns void
language plpgsql as $$
begin
    if notes is not null then
        perform open_context(job);
        update job_contexts set feedback = notes where (workspace_id, job_id) = (job.workspace_id, job.id);
    end if;
end $$;
