// A lean HTTP client, since it shares the cores with what it measures: keep-alive, and no pipelining.
import { Pool } from "undici";

/** @typedef {ReturnType<typeof httpClient>} Client */

/** @param {string} url @param {string} token @param {Record<string, string>} [moreHeaders] */
export function httpClient(url, token, moreHeaders = {}) {
  const pool = new Pool(url, { pipelining: 1 });
  const headers = ["authorization", `Bearer ${token}`, "content-type", "application/json"];
  headers.push(...Object.entries(moreHeaders).flat());

  /** Gives the JSON of a success. @type {(method: string, path: string, body?: object) => Promise<any>} */
  const call = (method, path, body) =>
    new Promise((resolve, reject) => {
      /** @type {Buffer[]} */
      const chunks = [];
      let status = 0;
      pool.dispatch(
        { method, path, headers, body: body && JSON.stringify(body) },
        {
          onRequestStart() {},
          onResponseStart(_, code) {
            status = code;
          },
          onResponseData(_, chunk) {
            chunks.push(chunk);
          },
          onResponseEnd() {
            const text = (chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)).toString();
            if (status < 300) resolve(JSON.parse(text));
            else reject(new Error(`${method} ${path} answered ${status}: ${text}`));
          },
          onResponseError: (_, error) => reject(error),
        },
      );
    });

  return { call, close: () => pool.destroy() };
}
