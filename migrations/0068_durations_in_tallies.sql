-- Earlier tallies know neither how long their completed jobs took, nor how old their jobs were. So the jobs that were
-- timed have a count of their own, and the oldest job may be of any age.

alter table jobdock.tallies
    add column timed_completions bigint not null default 0,
    add column completion_ms bigint not null default 0,
    add column oldest_created_at timestamptz not null default 'epoch';
