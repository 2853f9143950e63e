-- How long the completed jobs took. Earlier tallies do not know, so the jobs that were timed have a count of their own.

alter table jobdock.tallies
    add column timed_completions bigint not null default 0,
    add column completion_ms bigint not null default 0;
