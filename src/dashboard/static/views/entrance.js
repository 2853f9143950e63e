// What is shown before there is a workspace to look at.
/** @import { Child, Schemas } from "../types.js" */
/** @import { Api } from "../lib/api.js" */
import { Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form, input } from "../ui/form.js";
import { brand, button, code, codeBlock, messageOf, notice } from "../ui/parts.js";

const TOKEN_COMMAND = "jobdock token create --subject me --all-workspaces --scopes write,release,admin";

/** @param {string} title @param {Child[]} content */
const entrance = (title, ...content) =>
  h("main", { class: "entrance" }, brand(), h("div", { class: "card" }, h("h1", {}, title), content));

/** @param {(token: string) => Promise<unknown>} start @param {string} [reason] Why the last session ended. */
export function signIn(start, reason) {
  const token = input("token", { type: "password", required: true });
  const onSubmit = () => {
    const text = token.value.trim().replace(/^Bearer\s+/i, "");
    if (/^[\w.-]+$/.test(text)) return start(text);
    throw new Problem({ field: "token", detail: "That is not a token. Paste it whole, with nothing around it." });
  };
  return entrance(
    "Sign in",
    reason && notice("warn", "You were signed out. ", reason),
    form(field("Token", token, "It stays in this tab, until you close it or sign out."), {
      submit: "Sign in",
      onSubmit,
    }),
    h(
      "details",
      {},
      h("summary", {}, "Need a token?"),
      h("p", {}, "Ask an admin, or run this on the server:"),
      codeBlock(TOKEN_COMMAND),
    ),
  );
}

/** @param {Api} api @param {Schemas["Identity"]} me @param {() => unknown} onCreated @param {() => void} signOut */
export function noWorkspace(api, me, onCreated, signOut) {
  const leave = button("Sign out", () => signOut());
  if (!me.globalScopes.includes("admin")) {
    return entrance(
      "Nothing to show",
      h("p", {}, "This token can read no workspace. Sign in with one that has the ", code("read"), " scope."),
      leave,
    );
  }
  return entrance(
    "Create the first workspace",
    form(field("Name", input("name", { required: true }), "A workspace holds one team's jobs, specs and webhooks."), {
      submit: "Create workspace",
      beside: leave,
      async onSubmit(values) {
        await api.send("POST", "workspaces", { name: values.text("name") });
        await onCreated();
      },
    }),
  );
}

/** @param {unknown} error */
export const unreachable = (error) =>
  entrance(
    "Jobdock is not available",
    notice("bad", messageOf(error)),
    button("Try again", () => location.reload(), "primary"),
  );
