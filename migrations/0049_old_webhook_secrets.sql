-- One list has all of an endpoint's old secrets, newest first, and another says when each stops signing.
alter table jobdock.webhooks rename column older_sealed_secrets to old_sealed_secrets;
alter table jobdock.webhooks rename column older_secrets_expire_at to old_secrets_expire_at;

-- No secret signs for longer than a newer one.
update jobdock.webhooks set
    old_sealed_secrets = previous_sealed_secret || old_sealed_secrets,
    old_secrets_expire_at = previous_secret_expires_at || array(
        select least(expires_at, previous_secret_expires_at) from unnest(old_secrets_expire_at) expires_at)
where previous_sealed_secret is not null;

alter table jobdock.webhooks drop column previous_sealed_secret, drop column previous_secret_expires_at;
alter table jobdock.webhooks
    add column previous_secret_expires_at timestamptz generated always as (old_secrets_expire_at[1]) stored;
