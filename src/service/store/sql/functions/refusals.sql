-- Errors that are meant for the caller.

-- The service passes the code and the message on as they are.
create or replace function refuse(code text, message text) returns void
language plpgsql as $$
begin
    raise exception using errcode = 'JD000', message = message, detail = code;
end $$;

-- Turns an outcome of `admit_requests` into an error, for a submit that shares its statement with no other.
create or replace function require_admitted(outcome text) returns void
language plpgsql as $$
begin
    if outcome = 'full' then
        perform refuse('too_many_pending', 'The workspace has reached its limit of pending jobs (maxPendingJobs).');
    elsif outcome = 'two_gates' then
        perform refuse('invalid_request',
            'requiresApproval cannot go with requiresRelease or manual, as a job has only one gate.');
    elsif outcome = 'gone' then
        perform refuse('not_found', 'The workspace has been deleted.');
    end if;
end $$;
