// Signs in, then shows the view that the URL names.
/** @import { Child, Page, Schemas, Workspace } from "./types.js" */
import { Api, Problem } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { currentRoute, href } from "./lib/route.js";
import { findView } from "./sections.js";
import { failure, keepTimesFresh } from "./ui/parts.js";
import { openShell } from "./ui/shell.js";
import { noWorkspace, signIn, unreachable } from "./views/entrance.js";

const TOKEN_KEY = "jobdock.token";
const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let session = new AbortController();

/** @param {Child} content */
function endSession(content) {
  session.abort();
  document.title = "Jobdock";
  fill(app, content);
  app.querySelector("input")?.focus();
}

/** @param {string} [reason] */
function signOut(reason) {
  sessionStorage.removeItem(TOKEN_KEY);
  endSession(signIn(start, reason));
}

/** @param {string} token @returns {Promise<void>} */
async function start(token) {
  const visitor = new Api({ token });
  /** @type {[Schemas["Identity"], Workspace[]]} */
  const [me, reachable] = await Promise.all([visitor.get("me"), visitor.all("workspaces")]);
  sessionStorage.setItem(TOKEN_KEY, token);
  const workspaces = reachable.filter(({ scopes }) => scopes.includes("read"));
  if (!workspaces.length) return endSession(noWorkspace(visitor, me, () => start(token), signOut));

  session = new AbortController();
  const { signal } = session;
  const api = new Api({ token, onUnauthorized: (problem) => signal.aborted || signOut(problem.message) });
  const navigate = navigation(api, me, workspaces, signal);
  addEventListener("hashchange", navigate, { signal });
  await navigate();
}

/** @param {Api} api @param {Schemas["Identity"]} me @param {Workspace[]} workspaces @param {AbortSignal} signal */
function navigation(api, me, workspaces, signal) {
  /** @type {ReturnType<typeof openShell> | undefined} */
  let shell;
  let visit = new AbortController();

  return async () => {
    if (!currentRoute().workspace) history.replaceState(null, "", href(workspaces[0].name, "overview"));
    const route = currentRoute();
    const named = workspaces.find(({ name, workspaceId }) => [name, workspaceId].includes(route.workspace));
    const workspace = named ?? workspaces[0];
    if (shell?.workspace !== workspace) {
      shell?.close();
      shell = openShell({ api: api.within(workspace.workspaceId), me, workspace, workspaces, signal, signOut });
      fill(app, shell.node);
    }

    visit.abort();
    visit = new AbortController();
    const path = route.id ? `${route.section}/${route.id}` : route.section;
    /** @type {Page} */
    const page = {
      api: shell.api,
      feed: shell.feed,
      me,
      workspace,
      id: route.id,
      query: route.query,
      signal: AbortSignal.any([signal, visit.signal]),
      can: (scope) => workspace.scopes.includes(scope),
      href: (target, query) => href(workspace.name, target, query),
      hrefWith: (changes) => href(workspace.name, path, { ...route.query, ...changes }),
    };
    shell.expect(route.section);
    /** @type {Child} */
    let content;
    try {
      if (!named) throw new Problem({ status: 404, detail: `This token has no workspace named ${route.workspace}.` });
      content = await findView(route)(page);
    } catch (error) {
      content = failure(error, page.href("overview"));
    }
    if (!page.signal.aborted) shell.present(path, content);
  };
}

keepTimesFresh();
const savedToken = sessionStorage.getItem(TOKEN_KEY);
if (savedToken) {
  start(savedToken).catch((error) => (error.status === 401 ? signOut(error.message) : endSession(unreachable(error))));
} else {
  signOut();
}
