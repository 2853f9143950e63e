create or replace view retention_cutoffs as
select
    id as workspace_id,
    case
        when deleted_at is null then statement_timestamp() - make_interval(secs => retention_days * 86400)
        else 'infinity'
    end as cutoff
from workspaces;

comment on view retention_cutoffs is 'Internal: what ended before its workspace''s cutoff has expired.';
