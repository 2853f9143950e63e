-- The token that a token was issued with. It is null for one from the command line or from a member.

alter table jobdock.tokens add column issued_by_token_id uuid;
create index tokens_by_issuer on jobdock.tokens (issued_by_token_id) where issued_by_token_id is not null;
