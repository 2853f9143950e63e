/** @import { Page, Schemas } from "../types.js" */
import { checkbox, checkGroup } from "./form.js";
import { titled } from "./parts.js";

/** @type {[Schemas["Scope"], string][]} */
const SCOPES = [
  ["read", "See jobs, specs and files"],
  ["write", "Submit, cancel and retry"],
  ["release", "Decide in the inbox"],
  ["work", "Claim jobs and report"],
  ["admin", "Manage access and webhooks"],
];

/** An admin grants nothing beyond its own rights, so only those are offered. @param {Page} page @param {string[]} granted */
export const scopeBoxes = (page, granted = ["read"]) =>
  checkGroup(
    "Scopes",
    SCOPES.map(([scope, meaning]) => {
      const box = checkbox("scopes", titled(scope, meaning), granted.includes(scope), scope);
      // It stays in the form, in case someone else grants it meanwhile.
      box.hidden = !page.can(scope) && !granted.includes(scope);
      return box;
    }),
  );
