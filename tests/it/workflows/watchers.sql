-- Triggers that note each write which breaks a promise of workflows, even for a moment. They do not rely on the
-- functions that they watch.

create table public.broken (what text);

create function public.watch_starts() returns trigger
language plpgsql as $$
declare
    root jobdock.jobs := (select job from jobdock.jobs job where id = coalesce(new.parent_id, new.id));
    dependency jobdock.jobs;
    dependency_id uuid;
begin
    if old.status <> 'pending' then
        insert into public.broken values ('a job got a second lease');
    end if;
    if new.requires_approval and (select status from jobdock.jobs where id = new.release_id) <> 'completed' then
        insert into public.broken values ('a job started without approval');
    end if;
    foreach dependency_id in array coalesce(root.after_ids, '{}') loop
        loop
            select * into dependency from jobdock.jobs where id = dependency_id;
            exit when dependency.revised_as is null;
            dependency_id := dependency.revised_as;
        end loop;
        if dependency.ended_at is null or exists (
            select from jobdock.jobs where dependency_id in (id, parent_id) and release_status = 'pending'
        ) then
            insert into public.broken values ('a job started before a dependency had settled');
        elsif root.on_dependency_failure = 'cancel' and (dependency.status <> 'completed' or exists (
            select from jobdock.jobs
            where dependency_id in (id, parent_id) and status = 'completed' and release_status <> 'released'
        )) then
            insert into public.broken values ('a job started although a dependency had not succeeded');
        end if;
    end loop;
    return null;
end $$;

create trigger watch_starts after update on jobdock.jobs
for each row when (new.lease is distinct from old.lease) execute function public.watch_starts();

create function public.note_broken() returns trigger
language plpgsql as $$
begin
    insert into public.broken values (tg_argv[0]);
    return null;
end $$;

create trigger watch_steps after update on jobdock.job_steps
for each row when (old.value is not null and new.value::text is distinct from old.value::text)
execute function public.note_broken('a step changed');

create trigger watch_order after update on jobdock.job_links
for each row when (old.settled_order is not null and new.settled_order is distinct from old.settled_order)
execute function public.note_broken('a settledOrder changed');
