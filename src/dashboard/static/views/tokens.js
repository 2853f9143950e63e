/** @import { Listing, Page, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { watch } from "../lib/watch.js";
import { ask, revealOnce } from "../ui/dialog.js";
import { checkbox, field, input } from "../ui/form.js";
import { badge, button, empty, heading, time, titled } from "../ui/parts.js";
import { scopeBoxes } from "../ui/scopes.js";
import { pager, table } from "../ui/table.js";

/** @typedef {Schemas["Token"]} Token */

/** @param {Token} token */
function stateOf({ revokedAt, expiresAt }) {
  if (revokedAt) return "revoked";
  return Date.parse(expiresAt) < Date.now() ? "expired" : "active";
}

/** @param {Token} token */
function reachOf({ workspaceIds }) {
  if (!workspaceIds) return "All workspaces";
  return workspaceIds.length > 1 ? `${workspaceIds.length} workspaces` : "This workspace";
}

/** @param {Page} page */
export async function tokensView(page) {
  /** @param {Token} token */
  const revoke = ({ tokenId, subject }) =>
    ask(
      "Revoke token?",
      [h("p", {}, `${subject} can no longer use it.`), checkbox("withIssued", "Also the tokens that it has issued")],
      {
        submit: "Revoke token",
        look: "danger",
        onSubmit: (values) =>
          page.api
            .send("DELETE", `tokens/${tokenId}`, undefined, { withIssued: String(values.checked("withIssued")) })
            .then(refresh),
      },
    );
  const list = region((/** @type {Listing<Token>} */ { items, nextCursor }) => [
    table(
      items,
      [
        ["Subject", (token) => titled(token.subject, token.scopes.join(", "))],
        ["Reach", (token) => titled(reachOf(token), token.types?.join(", ") ?? "all job types"), "optional"],
        ["Status", (token) => badge(stateOf(token))],
        ["Issued", (token) => titled(time(token.createdAt), `by ${token.createdBy}`), "optional"],
        ["Expires", (token) => time(token.expiresAt), "number optional"],
        ["", (token) => stateOf(token) === "active" && button("Revoke", () => revoke(token), "small"), "number"],
      ],
      empty("No tokens", "Issue one for each agent, worker and person."),
    ),
    pager(page, nextCursor),
  ]);
  async function load() {
    list.show(await page.api.get("tokens", { cursor: page.query.cursor }));
  }
  /** @type {() => void} */
  const refresh = await watch(page, load);
  return [
    heading(
      "Tokens",
      `Who may do what in ${page.workspace.name}.`,
      button("Issue token", () => issue(page, refresh), "primary"),
    ),
    h("div", { class: "card" }, list.node),
  ];
}

/** @param {Page} page @param {() => void} refresh */
function issue(page, refresh) {
  ask(
    "Issue token",
    [
      field("Subject", input("subject", { required: true }), "Jobs and decisions are recorded under this name."),
      scopeBoxes(page),
      page.me.globalScopes.includes("admin") && checkbox("allWorkspaces", "For all workspaces, future ones included"),
      field("Job types", input("types"), "All by default. To limit the token to some, put commas between their names."),
      field(
        "Expires",
        input("expiresAt", { type: "datetime-local" }),
        "In 90 days by default, and never after your own token.",
      ),
    ],
    {
      submit: "Issue",
      async onSubmit(values) {
        const { token } = await page.api.send("POST", "tokens", {
          subject: values.name("subject"),
          scopes: values.list("scopes"),
          allWorkspaces: values.checked("allWorkspaces"),
          types: values.names("types"),
          expiresAt: values.time("expiresAt"),
        });
        revealOnce("New token", token);
        refresh();
      },
    },
  );
}
