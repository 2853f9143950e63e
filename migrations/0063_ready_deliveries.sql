-- A delivery that waits for its next attempt is kept apart from those that can be sent. deliveries.sql says how.

-- Those that are open now become ready when they are due. A new one is ready at once.
alter table jobdock.deliveries add column is_ready boolean not null default false;
alter table jobdock.deliveries alter column is_ready set default true;

drop index jobdock.due_deliveries;
create index open_deliveries on jobdock.deliveries (is_ready, webhook_id, next_attempt_at)
where next_attempt_at is not null;
create index later_deliveries on jobdock.deliveries (next_attempt_at)
where next_attempt_at is not null and not is_ready;
