-- An output file that is dropped loses its job. This keeps the hold that the job had on it then.

alter table jobdock.files add column dropped_while_held boolean not null default false;
