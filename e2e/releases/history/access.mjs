// Tokens for some job types, and changes that the audit log tells of.
import { issue } from "./set-up.mjs";

export async function limitedTokens(stage) {
  await stage.define({ errand: {} });
  await issue(stage.as("root"), "agent", "initech", ["write", "work"], { types: ["errand"] });
  await stage.as("agent").submit("errand", { type: "errand" });
}

export async function auditedChanges(stage) {
  await issue(stage.as("root"), "deputy", "initech", ["admin"]);
  await issue(stage.as("deputy"), "issuedByDeputy", "initech", ["read"]);
  await stage.call("PUT", "/v1/members/ken", { scopes: ["read"] });
  await stage.call("PUT", "/v1/members/ken", { scopes: ["write"] });
  await stage.call("DELETE", "/v1/members/ken");
}
