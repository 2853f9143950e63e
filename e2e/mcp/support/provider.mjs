// A real OpenID Connect issuer, and a user who clicks through its pages.
import { randomBytes } from "node:crypto";
import Provider from "oidc-provider";
import { listen } from "./proxy.mjs";

/** Like Keycloak and Entra ID, it makes a token for Jobdock only if the client asks for `scope`. */
export async function startProvider(scope) {
  let handle;
  const server = await listen((request, response) => handle(request, response));
  /** `lifetime` is in seconds, and can be changed. */
  const issued = { lifetime: 600, renewals: 0 };
  /** The accounts that can no longer sign in, or renew a token. */
  const disabled = new Set();
  const configuration = {
    cookies: { keys: [randomBytes(32).toString("hex")] },
    scopes: ["openid", scope],
    findAccount: (_, accountId) =>
      disabled.has(accountId) ? undefined : { accountId, claims: () => ({ sub: accountId }) },
    ttl: {
      AccessToken: () => issued.lifetime,
      Grant: 600,
      IdToken: 600,
      Interaction: 600,
      RefreshToken: 600,
      Session: 600,
    },
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ scope, audience, accessTokenFormat: "jwt" }),
      },
    },
    issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
    rotateRefreshToken: true,
  };
  /** Starts over, with these clients known beforehand. */
  function register(...clients) {
    const provider = new Provider(server.url, { ...configuration, clients });
    provider.on("refresh_token.consumed", () => issued.renewals++);
    handle = provider.callback();
  }
  register();
  return { ...server, register, issued, disabled };
}

/** Signs in as `login` and consents, as a browser would. Gives the address that the issuer then sends it to. */
export async function signIn(authorizationUrl, login) {
  const cookies = new Map();
  let [url, form] = [new URL(authorizationUrl), undefined];
  const issuer = url.origin;
  while (url.origin === issuer) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: form ? "POST" : "GET", body: form, headers, redirect: "manual" });
    for (const [cookie] of response.headers.getSetCookie().map((line) => line.split(";"))) {
      cookies.set(cookie.split("=")[0], cookie);
    }
    const page = await response.text();
    const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
    if (!prompt && !response.headers.has("location")) throw new Error(`the issuer answered ${page}`);
    form = prompt && new URLSearchParams({ prompt, login, password: "any" });
    url = new URL(response.headers.get("location") ?? url, url);
  }
  return url;
}
