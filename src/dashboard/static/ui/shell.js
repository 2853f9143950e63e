// The frame around every view of one workspace, with that workspace's event stream.
/** @import { Child, Schemas, Workspace } from "../types.js" */
/** @import { Api } from "../lib/api.js" */
/** @import { Freshness } from "../lib/feed.js" */
import { fill, h, redraw, region, svg } from "../lib/dom.js";
import { Feed } from "../lib/feed.js";
import { enterHistoryEntry } from "../lib/place.js";
import { currentRoute, go, href } from "../lib/route.js";
import { watchInBackground } from "../lib/watch.js";
import { SECTIONS } from "../sections.js";
import { closeDialogs } from "./dialog.js";
import { select } from "./form.js";
import { InboxCount } from "./inbox-count.js";
import { brand, button, notice } from "./parts.js";

/**
 * @param {{api: Api, me: Schemas["Identity"], workspace: Workspace, workspaces: Workspace[],
 *   signal: AbortSignal, signOut: () => void}} session
 */
export function openShell({ api, me, workspace, workspaces, signal: sessionSignal, signOut }) {
  const closing = new AbortController();
  const signal = AbortSignal.any([sessionSignal, closing.signal]);
  const freshness = freshnessSigns();
  const feed = new Feed(api, signal, freshness.show);
  const inboxCount = new InboxCount(api);
  if (workspaces.some(({ scopes }) => scopes.includes("release"))) {
    watchInBackground({ feed, signal }, () => inboxCount.load(), {
      when: ({ jobs }) => [...jobs.values()].some((job) => job.sourceJobId),
      everyMs: 10_000,
      gapMs: 1_000,
    });
  }

  const links = Object.entries(SECTIONS)
    .filter(
      ([, { scope, spansWorkspaces }]) =>
        !scope || (spansWorkspaces ? workspaces : [workspace]).some(({ scopes }) => scopes.includes(scope)),
    )
    .map(([name, { label, icon, startsGroup }]) =>
      h(
        "a",
        { href: href(workspace.name, name), "data-section": name, class: startsGroup && "starts-group" },
        svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: icon })),
        label,
        name === "releases" && inboxCount.badge,
      ),
    );
  const sections = h("nav", { "aria-label": "Sections" }, links);

  const switcher = select(
    "workspace",
    workspaces.map(({ name }) => name),
    workspace.name,
  );
  switcher.ariaLabel = "Workspace";
  switcher.addEventListener("change", () => go(href(switcher.value, currentRoute().section)));

  const view = h("div", { class: "region" });
  const main = h("main", { tabindex: -1 }, freshness.warning, view);
  const node = h(
    "div",
    { class: "shell" },
    h("button", { class: "skip", type: "button", onclick: () => main.focus() }, "Skip to content"),
    h(
      "aside",
      { class: "sidebar" },
      h("div", { class: "masthead" }, brand(), freshness.light),
      switcher,
      sections,
      h(
        "div",
        { class: "account" },
        h("div", {}, h("strong", {}, me.subject), h("small", {}, workspace.scopes.join(", "))),
        button("Sign out", () => signOut(), "quiet"),
      ),
    ),
    main,
  );

  /** @type {{path?: string, cursor?: string}} */
  let shown = {};
  /** @type {number | undefined} */
  let formerPlace;
  return {
    api,
    feed,
    inboxCount,
    workspace,
    close: () => closing.abort(),

    /** @param {string} section @param {HTMLElement} container */
    expect(section, container) {
      formerPlace = enterHistoryEntry();
      if (!node.isConnected) fill(container, node);
      main.ariaBusy = "true";
      closeDialogs();
      for (const link of links) {
        link.ariaCurrent = link.dataset.section === section ? "page" : null;
        // On a phone, the sections are a strip that scrolls sideways.
        if (link.ariaCurrent) sections.scrollLeft = link.offsetLeft - sections.clientWidth / 3;
      }
    },

    /** @param {string} path @param {string | undefined} cursor @param {Child} content */
    present(path, cursor, content) {
      redraw(view, content);
      main.ariaBusy = null;
      document.title = `${main.querySelector("h1")?.textContent} · ${workspace.name} · Jobdock`;
      if (path !== shown.path) main.focus({ preventScroll: true });

      if (formerPlace !== undefined) scrollTo(0, formerPlace);
      else if (path !== shown.path) scrollTo(0, 0);
      else if (cursor !== shown.cursor) main.querySelector(".card:has(.pager)")?.scrollIntoView();
      shown = { path, cursor };
    },
  };
}

/** "Live" takes both a stream and loads that succeed. */
function freshnessSigns() {
  const light = region((/** @type {string} */ state) =>
    h("span", { class: state === "Live" ? "connection live" : "connection", role: "status" }, state),
  );
  const warning = region(
    (/** @type {string | null} */ cause) => cause && notice("warn", "What you see may be out of date. ", cause),
  );
  /** @param {Freshness} freshness */
  function show({ isConnected, failure }) {
    if (isConnected) light.show(failure ? "Out of date" : "Live");
    else light.show(isConnected === null ? "Connecting" : "Reconnecting");
    warning.show(failure?.message ?? null);
  }
  show({ isConnected: null, failure: undefined });
  return { light: light.node, warning: warning.node, show };
}
