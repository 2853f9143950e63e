// The frame around every view of one workspace, with that workspace's event stream.
/** @import { Child, Schemas, Workspace } from "../types.js" */
/** @import { Api } from "../lib/api.js" */
import { fill, h, redraw, svg } from "../lib/dom.js";
import { Feed } from "../lib/feed.js";
import { currentRoute, go, href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { SECTIONS } from "../sections.js";
import { select } from "./form.js";
import { brand, button } from "./parts.js";

/**
 * @param {{api: Api, me: Schemas["Identity"], workspace: Workspace, workspaces: Workspace[],
 *   signal: AbortSignal, signOut: () => void}} session
 */
export function openShell({ api, me, workspace, workspaces, signal: sessionSignal, signOut }) {
  const closing = new AbortController();
  const signal = AbortSignal.any([sessionSignal, closing.signal]);
  const connection = h("span", { class: "connection", role: "status" }, "Connecting");
  const feed = new Feed(api, signal, (live) => {
    fill(connection, live ? "Live" : "Reconnecting").classList.toggle("live", live);
  });

  const links = Object.entries(SECTIONS)
    .filter(([, { scope }]) => !scope || workspace.scopes.includes(scope))
    .map(([name, { label, icon }]) =>
      h(
        "a",
        { href: href(workspace.name, name), "data-section": name },
        svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: icon })),
        label,
        name === "releases" && inboxCount(api, feed, signal),
      ),
    );

  const switcher = select(
    "workspace",
    workspaces.map(({ name }) => name),
    workspace.name,
  );
  switcher.ariaLabel = "Workspace";
  switcher.addEventListener("change", () => go(href(switcher.value, currentRoute().section)));

  const main = h("main", { tabindex: -1 });
  const node = h(
    "div",
    { class: "shell" },
    h("button", { class: "skip", type: "button", onclick: () => main.focus() }, "Skip to content"),
    h(
      "aside",
      { class: "sidebar" },
      h("div", { class: "masthead" }, brand(), connection),
      switcher,
      h("nav", { "aria-label": "Sections" }, links),
      h(
        "div",
        { class: "account" },
        h("div", {}, h("strong", {}, me.subject), h("small", {}, workspace.scopes.join(", "))),
        button("Sign out", () => signOut(), "quiet"),
      ),
    ),
    main,
  );

  let shownPath = "";
  return {
    node,
    api,
    feed,
    workspace,
    close: () => closing.abort(),

    /** @param {string} section */
    expect(section) {
      main.ariaBusy = "true";
      for (const dialog of document.querySelectorAll("dialog")) dialog.close();
      for (const link of links) link.ariaCurrent = link.dataset.section === section ? "page" : null;
    },

    /** A new filter or page keeps the user's place; a new view starts at its top. @param {string} path @param {Child} content */
    present(path, content) {
      redraw(main, content);
      main.ariaBusy = null;
      document.title = `${main.querySelector("h1")?.textContent} · ${workspace.name} · Jobdock`;
      if (path === shownPath) return;
      shownPath = path;
      main.focus({ preventScroll: true });
      scrollTo(0, 0);
    },
  };
}

/** @param {Api} api @param {Feed} feed @param {AbortSignal} signal */
function inboxCount(api, feed, signal) {
  const node = h("span", { class: "count" });
  const load = async () => fill(node, (await api.get("stats")).pendingReleases || null);
  watch({ feed, signal }, load, {
    when: ({ jobs }) => [...jobs.values()].some((job) => job.releaseStatus),
    everyMs: 60_000,
    gapMs: 1_000,
  }).catch(() => node.remove());
  return node;
}
