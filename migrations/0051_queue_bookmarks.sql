-- Plain names for where claims begin to look. bookmarks.sql and fairness.sql say how these tables are used.
alter table jobdock.queue_heads rename to queue_bookmarks;
alter index jobdock.queue_heads_pkey rename to queue_bookmarks_pkey;
alter index jobdock.heads_in_turn rename to bookmarks_in_order;
alter table jobdock.claim_turns rename to last_served_workspaces;
alter index jobdock.claim_turns_pkey rename to last_served_workspaces_pkey;
alter index jobdock.jobs_in_line_for_a_key rename to key_waitlists;
alter index jobdock.jobs_in_line_for_a_rate rename to rate_waitlists;

-- Jobs that version 0.1.0 queued have none. At the nil id, a bookmark covers all jobs of its priority.
insert into jobdock.queue_bookmarks (workspace_id, type, priority, job_id)
select distinct workspace_id, type,
    case when priority > 100 then 2147483647 when priority < -100 then -101 else priority end,
    '00000000-0000-0000-0000-000000000000'::uuid
from jobdock.pending_jobs
where awaits = 'worker';
