-- Revokes the tokens that `issuer` has issued, those that they have issued, and so on. `issuer` is revoked already.
--
-- Issuing locks the issuer's row. So each level is a statement of its own, which sees what was issued while the last
-- one waited.
create function revoke_issued_tokens(issuer uuid) returns void
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    issuers uuid[] := array[issuer];
begin
    while issuers is not null loop
        with revoked as (
            update tokens set revoked_at = coalesce(revoked_at, now())
            where issued_by_token_id = any (issuers)
            returning id
        )
        select array_agg(id) into issuers from revoked;
    end loop;
end $$;
