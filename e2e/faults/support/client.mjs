// A client on a bad line. It hangs up in mid-request, and asks either replica again until it has an answer.
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

/** `note` gets what the ledger should know. Any refusal but a 503 with Retry-After is thrown. */
export function stubbornClient({ urls, token, chance, note, signal }) {
  const headers = { authorization: `Bearer ${token}` };

  async function hangUp(method, path, body = "") {
    const length = { "content-length": body.length };
    const sent = request(chance.pick(urls) + path, { method, headers: { ...headers, ...length }, agent: false });
    sent.on("error", () => {});
    sent.write(chance.oneIn(3) ? body.slice(0, body.length / 2) : body);
    await sleep(chance.below(15));
    sent.destroy();
    note({ kind: "hung up" });
  }

  async function ask(method, path, body) {
    try {
      const response = await fetch(chance.pick(urls) + path, { method, headers, body, signal });
      return { response, text: await response.text() };
    } catch {
      return null;
    }
  }

  return async (method, path, json) => {
    const body = json && JSON.stringify(json);
    if (chance.oneIn(10)) await hangUp(method, path, body);
    for (;;) {
      const askedAt = Date.now();
      const { response, text } = (await ask(method, path, body)) ?? {};
      if (response?.ok) return { ...JSON.parse(text), askedAt };
      if (response && !(response.status === 503 && response.headers.has("retry-after"))) {
        throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
      }
      await sleep(200, null, { signal });
    }
  };
}
