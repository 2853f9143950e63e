create or replace view failing_deliveries as
select delivery.id as delivery_id, workspace.name as workspace, delivery.workspace_id, delivery.webhook_id, webhook.url,
    delivery.event, delivery.job_id, delivery.spec_id, delivery.status, delivery.failures,
    (delivery.attempts -> -1 ->> 'statusCode')::int as last_status_code,
    delivery.attempts -> -1 ->> 'error' as last_error, delivery.next_attempt_at, delivery.created_at
from deliveries delivery
join workspaces workspace on workspace.id = delivery.workspace_id
left join webhooks webhook on webhook.id = delivery.webhook_id
where delivery.status in ('retrying', 'failed') and workspace.deleted_at is null;

comment on view failing_deliveries is 'Webhook deliveries that are being retried or were given up.';
