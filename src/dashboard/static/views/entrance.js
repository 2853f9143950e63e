// What is shown before there is a workspace to look at.
/** @import { Child, Schemas } from "../types.js" */
/** @import { Api } from "../lib/api.js" */
import { h } from "../lib/dom.js";
import { Problem } from "../lib/http.js";
import { leaveForIssuer } from "../lib/issuer.js";
import { field, form, input } from "../ui/form.js";
import { brand, button, code, codeBlock, messageOf, notice } from "../ui/parts.js";

const TOKEN_COMMAND = "jobdock token create --subject me --all-workspaces --scopes write,release,admin";

/** @param {string} title @param {Child[]} content */
const entrance = (title, ...content) =>
  h("main", { class: "entrance" }, brand(), h("div", { class: "card" }, h("h1", {}, title), content));

/**
 * `reason` says why the last session ended, or why the last sign-in failed.
 * @param {{issuer: string | null, reason?: string, withToken: (token: string) => Promise<unknown>}} ways
 */
export function signIn({ issuer, reason, withToken }) {
  const token = input("token", { type: "password", required: true });
  const onSubmit = () => {
    const text = token.value.trim().replace(/^Bearer\s+/i, "");
    if (/^[\w.-]+$/.test(text)) return withToken(text);
    throw new Problem({ field: "token", detail: "That is not a token. Paste it whole, with nothing around it." });
  };
  const tokenForm = form(field("Token", token, "It stays in this browser until you sign out."), {
    submit: "Sign in",
    look: issuer ? "" : "primary",
    onSubmit,
  });
  const ways = issuer
    ? [
        button(`Sign in at ${new URL(issuer).host}`, leaveForIssuer, "primary"),
        h("details", {}, h("summary", {}, "Use a token instead"), tokenForm),
      ]
    : [
        tokenForm,
        h(
          "details",
          {},
          h("summary", {}, "Need a token?"),
          h("p", {}, "Ask an admin, or run this on the server:"),
          codeBlock(TOKEN_COMMAND),
        ),
      ];
  return entrance("Sign in", reason && notice("warn", reason), ways);
}

/** @param {Api} api @param {Schemas["Identity"]} me @param {() => unknown} onCreated @param {() => void} signOut */
export function noWorkspace(api, me, onCreated, signOut) {
  const leave = button("Sign out", () => signOut());
  if (!me.globalScopes.includes("admin")) {
    return entrance(
      "Nothing to show",
      h("p", {}, "You are signed in as ", code(me.subject), ", who can read no workspace. Ask an admin for access."),
      leave,
    );
  }
  return entrance(
    "Create the first workspace",
    form(field("Name", input("name", { required: true }), "A workspace holds one team's jobs, specs and webhooks."), {
      submit: "Create workspace",
      beside: leave,
      async onSubmit(values) {
        await api.send("POST", "workspaces", { name: values.name("name") });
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
