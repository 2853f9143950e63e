-- Ids are UUIDv7, by the database's clock.
--
-- A family is a root job and the jobs that belong to it: a batch's items, and the release job of each held job.
-- A job's id says which family it is in:
--
--     019b7a3e-52c1-7d40 - 9c1e-07a5b3 000004
--     the time             the family  the member; the root is 0
--
-- So a family is a range of the primary key, and any id gives its root without a lookup.

-- The first half of a UUIDv7 for this instant, to a quarter of a microsecond.
create function id_time(at timestamptz) returns text
language sql stable
return lpad(to_hex(floor(extract(epoch from at) * 1000)::bigint), 12, '0')
    || '7' || lpad(to_hex((extract(microseconds from at)::bigint % 1000) * 4096 / 1000), 3, '0');

create function new_id() returns uuid
language sql volatile
return (id_time(clock_timestamp()) || right(gen_random_uuid()::text, 17))::uuid;

create function root_id(id_time text, family bigint) returns uuid
language sql immutable
return (id_time || to_hex(family) || '000000')::uuid;

-- The variant's two bits and 38 random ones. Families made together count up from it, so they sort as submitted.
create function random_family() returns bigint
language sql volatile
return (1::bigint << 39) + (random() * ((1::bigint << 38) - 65536))::bigint;

-- What the ids of a family have in common.
create function id_stem(job_id uuid) returns text
language sql immutable
return left(job_id::text, 30);

create function member_id(stem text, member bigint) returns uuid
language sql immutable
return (stem || lpad(to_hex(member), 6, '0'))::uuid;

-- Each item is followed by the place for its release job.
create function item_member(item_index bigint) returns bigint
language sql immutable
return 2 * (item_index + 1);

create function root_of(job_id uuid) returns uuid
language sql immutable
return (id_stem(job_id) || '000000')::uuid;

create function is_in_family(job_id uuid, root uuid) returns boolean
language sql immutable
return job_id between root and (id_stem(root) || 'ffffff')::uuid;

-- Gives each root once. The first thirteen bytes are the stem, and cheaper to come by than its text.
create function roots_of(job_ids uuid[]) returns table (root uuid)
language sql immutable
begin atomic
    select rpad(encode(family, 'hex'), 32, '0')::uuid
    from (select distinct substr(uuid_send(unnest(job_ids)), 1, 13)) families(family);
end;

-- The lowest id that a row made at or after this time can have.
create function first_id_at(at timestamptz) returns uuid
language sql stable
return rpad(lpad(to_hex(greatest(ceil(extract(epoch from at) * 1000), 0)::bigint), 12, '0'), 32, '0')::uuid;

-- To the millisecond.
create function time_of_id(id uuid) returns timestamptz
language sql stable
return timestamptz 'epoch' + ('x' || translate(left(id::text, 13), '-', ''))::bit(48)::bigint * interval '1 ms';

create function last_id() returns uuid
language sql immutable
return 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid;

create function nil_id() returns uuid
language sql immutable
return '00000000-0000-0000-0000-000000000000'::uuid;

-- Times that callers see are whole milliseconds.
create function clock_to_the_millisecond() returns timestamptz
language sql volatile
return date_trunc('milliseconds', clock_timestamp());
