// Signs in, then shows the view that the URL names.
/** @import { Child, Page, Schemas, Workspace } from "./types.js" */
import { Api } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { Problem } from "./lib/http.js";
import { issuerUrl, sessionFromIssuer } from "./lib/issuer.js";
import { currentRoute, href } from "./lib/route.js";
import { Session } from "./lib/session.js";
import { findView } from "./sections.js";
import { closeDialogs } from "./ui/dialog.js";
import { failure, keepTimesFresh } from "./ui/parts.js";
import { openShell } from "./ui/shell.js";
import { noWorkspace, signIn, unreachable } from "./views/entrance.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const issuer = issuerUrl().catch(() => null);
let signedIn = new AbortController();

/** Takes everything of the signed-in user off the screen. @param {Child} content */
function showEntrance(content) {
  signedIn.abort();
  closeDialogs();
  document.title = "Jobdock";
  fill(app, content);
  /** @type {HTMLElement | null} */ (app.querySelector("input, button"))?.focus();
}

/** @param {string} [reason] */
async function signOut(reason) {
  Session.forget();
  showEntrance(
    signIn({ issuer: await issuer, reason, withToken: (accessToken) => enter(new Session({ accessToken })) }),
  );
}

/** @param {Workspace[]} workspaces @param {string} key */
const workspaceNamed = (workspaces, key) =>
  workspaces.find(({ name, workspaceId }) => [name, workspaceId].includes(key));

/** @param {Session} session @param {{isNew: boolean}} options @returns {Promise<void>} */
async function enter(session, { isNew } = { isNew: true }) {
  const visitor = new Api({ session });
  /** @type {[Schemas["Identity"], Workspace[]]} */
  const [me, reachable] = await Promise.all([visitor.get("me"), visitor.all("workspaces")]);
  if (isNew) session.save();
  const workspaces = reachable.filter(({ scopes }) => scopes.includes("read"));
  if (!workspaces.length) return showEntrance(noWorkspace(visitor, me, resume, signOut));
  // The URL may still be that of whoever was signed in before.
  if (isNew && !workspaceNamed(workspaces, currentRoute().workspace)) history.replaceState(null, "", "#");

  signedIn.abort();
  signedIn = new AbortController();
  const { signal } = signedIn;
  const onUnauthorized = (/** @type {Problem} */ problem) =>
    signal.aborted || signOut(`You were signed out. ${problem.message}`);
  const navigate = navigation(new Api({ session, onUnauthorized }), me, workspaces, signal);
  addEventListener("hashchange", navigate, { signal });
  await navigate();
}

/** @param {Api} api @param {Schemas["Identity"]} me @param {Workspace[]} workspaces @param {AbortSignal} signal */
function navigation(api, me, workspaces, signal) {
  const byId = new Map(workspaces.map((workspace) => [workspace.workspaceId, workspace]));
  /** @type {ReturnType<typeof openShell> | undefined} */
  let shell;
  let visit = new AbortController();

  return async () => {
    if (!currentRoute().workspace) history.replaceState(null, "", href(workspaces[0].name, "overview"));
    const route = currentRoute();
    const named = workspaceNamed(workspaces, route.workspace);
    const workspace = named ?? workspaces[0];
    if (shell?.workspace !== workspace) {
      shell?.close();
      shell = openShell({ api: api.within(workspace.workspaceId), me, workspace, workspaces, signal, signOut });
    }

    visit.abort();
    visit = new AbortController();
    const path = route.id ? `${route.section}/${route.id}` : route.section;
    /** @type {Page} */
    const page = {
      api: shell.api,
      feed: shell.feed,
      inboxCount: shell.inboxCount,
      me,
      workspace,
      workspaces: byId,
      id: route.id,
      query: route.query,
      signal: AbortSignal.any([signal, visit.signal]),
      can: (scope) => workspace.scopes.includes(scope),
      href: (target, query) => href(workspace.name, target, query),
      hrefIn: (workspaceId, target, query) => href(byId.get(workspaceId)?.name ?? workspaceId, target, query),
      hrefWith: (changes) => href(workspace.name, path, { ...route.query, ...changes }),
    };
    shell.expect(route.section, app);
    /** @type {Child} */
    let content;
    try {
      if (!named) throw new Problem({ status: 404, detail: `You have no workspace named ${route.workspace}.` });
      content = await findView(route)(page);
    } catch (error) {
      content = failure(error, page.href("overview"));
    }
    if (!page.signal.aborted) shell.present(path, route.query.cursor ?? route.query.page, content);
  };
}

/** Goes on with the session that the issuer has just given, or else with the one that the tabs share. */
async function resume() {
  try {
    const granted = await sessionFromIssuer();
    const session = granted ?? Session.saved();
    await (session ? enter(session, { isNew: Boolean(granted) }) : signOut());
  } catch (error) {
    if (error instanceof Problem && error.status === 401) await signOut(error.message);
    else showEntrance(unreachable(error));
  }
}

keepTimesFresh();
Session.onChangeElsewhere(() => {
  showEntrance(null);
  resume();
});
resume();
