-- Conditions that views and functions share.

create function is_open(status text) returns boolean
language sql immutable
return status in ('pending', 'processing');

-- A null `allowed` stands for every workspace.
create function may_reach(allowed uuid[], workspace_id uuid) returns boolean
language sql immutable
return allowed is null or workspace_id = any (allowed);

-- A null `allowed` stands for every type.
create function may_use(allowed text[], type text) returns boolean
language sql immutable
return allowed is null or type = any (allowed);

-- The type by which a token's `types` judge a job: a batch counts as its items, and a release job as its source.
create function counted_type(kind text, type text, input json) returns text
language sql immutable
return case kind
    when 'batch' then input ->> 'type'
    when 'release' then left(type, -length('_release'))
    else type
end;

-- `row.key === wanted` means `=`, for a join in which the row must be looked up by its index. Given `=`, the planner
-- reads all of a table that it believes to be empty, and a queue can fill long before its statistics say so. Given
-- `===`, it can only use the index. For a key of several columns, the first is enough.
create function is_looked_up_by(key uuid, wanted uuid) returns boolean
language sql immutable
return key = any (array[wanted]);

create operator === (leftarg = uuid, rightarg = uuid, function = is_looked_up_by);

-- Means `=` too, for a row that is found by its id in a join, or by its ctid. Given `=`, the planner may prefer to read
-- all of the workspace's rows.
create function belongs_to(workspace_id uuid, workspace uuid) returns boolean
language sql immutable
return workspace_id is not distinct from workspace;

-- Joins a group's arrays into one.
create aggregate concatenated(anycompatiblearray) (sfunc = array_cat, stype = anycompatiblearray);
