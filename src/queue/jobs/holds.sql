-- The one test for a hold. A job is held from its creation until it is released, and any other decision holds it for
-- good. A job that needs approval meets its gate before it has any output, so it is never held.
create function is_held(release_id uuid, release_status text, requires_approval boolean) returns boolean
language sql immutable
return release_id is not null and release_status <> 'released' and not requires_approval;
