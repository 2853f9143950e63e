/** @import { Listing, Page, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { Problem } from "../lib/http.js";
import { watch } from "../lib/watch.js";
import { ask, confirmFirst } from "../ui/dialog.js";
import { askToEdit } from "../ui/edit-dialog.js";
import { field, input } from "../ui/form.js";
import { button, empty, heading, time, titled } from "../ui/parts.js";
import { scopeBoxes } from "../ui/scopes.js";
import { pager, table } from "../ui/table.js";

/** @typedef {Schemas["Member"]} Member */

/** @param {string} subject */
const pathOf = (subject) => `members/${encodeURIComponent(subject)}`;

/** @param {Page} page @param {string} subject @returns {Promise<Member>} */
async function memberNamed(page, subject) {
  const member = (await page.api.all("members")).find((each) => each.subject === subject);
  if (!member) throw new Problem({ status: 404, detail: `Someone else has removed ${JSON.stringify(subject)}.` });
  return member;
}

/** @param {Page} page */
export async function membersView(page) {
  function add() {
    const subject = field("Subject", input("subject", { required: true }), "Who they are at your sign-in provider.");
    ask("Add member", [subject, scopeBoxes(page)], {
      submit: "Save",
      onSubmit: (values) =>
        page.api
          .send("POST", "members", { subject: values.name("subject"), scopes: values.list("scopes") })
          .then(refresh),
    });
  }
  /** @param {Member} member */
  const edit = ({ subject }) =>
    askToEdit(`Edit ${subject}`, {
      load: () => memberNamed(page, subject),
      fields: ({ scopes }) => scopeBoxes(page, scopes),
      read: (values) => ({ scopes: values.list("scopes") }),
      save: (changes) => page.api.send("PUT", pathOf(subject), changes).then(refresh),
    });
  /** @param {Member} member */
  const remove = ({ subject }) =>
    confirmFirst("Remove member", `${subject} loses this workspace, and the links that they made stop working.`, () =>
      page.api.send("DELETE", pathOf(subject)).then(refresh),
    );
  /** @param {Member} member */
  const actions = (member) =>
    h(
      "div",
      { class: "actions" },
      button("Edit", () => edit(member), "small"),
      button("Remove", () => remove(member), "small"),
    );

  const list = region((/** @type {Listing<Member>} */ { items, nextCursor }) => [
    table(
      items,
      [
        ["Member", ({ subject, scopes }) => titled(subject, scopes.join(", "))],
        ["Added", ({ createdAt }) => time(createdAt), "number optional"],
        ["", actions, "number"],
      ],
      empty("No members", "A member signs in at your sign-in provider, and needs no token."),
    ),
    pager(page, nextCursor),
  ]);
  /** @type {() => void} */
  const refresh = await watch(page, async () =>
    list.show(await page.api.get("members", { cursor: page.query.cursor })),
  );
  return [
    heading("Members", `The people who can sign in to ${page.workspace.name}.`, button("Add member", add, "primary")),
    h("div", { class: "card" }, list.node),
  ];
}
