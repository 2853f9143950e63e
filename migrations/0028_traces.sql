-- The trace that a job belongs to, as W3C Trace Context writes it.

alter table jobdock.jobs add column traceparent text;
