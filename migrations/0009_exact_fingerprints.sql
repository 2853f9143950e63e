-- `fingerprint` rounds long numbers, and older servers go on comparing it. This one keeps every digit. It is null
-- for the keys that those servers store.

alter table jobdock.idempotency_keys add column exact_fingerprint bytea;
