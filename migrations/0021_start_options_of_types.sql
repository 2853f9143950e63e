-- A type's limits on keys and on the rate of starts.

alter table jobdock.job_types
    add column max_running_per_key int not null default 1 check (max_running_per_key > 0),
    add column rate_limit int check (rate_limit > 0),
    add column rate_seconds float8 check (rate_seconds > 0),
    add column rate_by text check (rate_by in ('type', 'workspace', 'key')),
    add column retry_on_timeout boolean not null default false,
    add constraint has_a_whole_rate_limit check (num_nonnulls(rate_limit, rate_seconds, rate_by) in (0, 3));
