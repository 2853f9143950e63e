-- /readyz writes a row here and deletes it again, to see whether a write commits.

create table jobdock.write_probes (filling text not null);
-- Compressed, the filling would need no room.
alter table jobdock.write_probes alter filling set storage external;
