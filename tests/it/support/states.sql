-- The states that a job can be in. PostgreSQL prepares each check anew for every statement, so only tests pay for them.
alter table jobdock.jobs
    add check (kind in ('work', 'batch', 'release')),
    add check (status in ('pending', 'processing', 'completed', 'failed', 'cancelled', 'interrupted')),
    add check (release_status in ('pending', 'released', 'rejected', 'withdrawn')),
    add check (webhook_status in ('pending', 'retrying', 'delivered', 'failed')),
    add check ((ended_at is null) = (status in ('pending', 'processing'))),
    add check ((release_status is null) = (coalesce(release_id, source_id) is null)),
    add check (status <> 'processing' or started_at is not null);

alter table jobdock.pending_jobs
    add check (awaits in (
        'worker', 'time', 'check', 'dependencies', 'approval', 'children', 'callback', 'spec', 'key', 'rate',
        'items', 'source', 'decision', 'start_decision')),
    add check (awaits <> 'time' or run_at is not null);

alter table jobdock.ended_jobs add check (status in ('completed', 'failed', 'cancelled', 'interrupted'));
