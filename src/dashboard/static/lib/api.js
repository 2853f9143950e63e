/** @import { Listing, Query } from "../types.js" */
import { parseJson } from "./json.js";

/** A refusal, by the server or by a form, or with status 0 no answer at all. */
export class Problem extends Error {
  /** @param {{detail: string, status?: number, field?: string | null, requestId?: string}} problem */
  constructor({ detail, status = 0, field, requestId }) {
    super(detail);
    this.status = status;
    this.field = field;
    this.requestId = requestId;
  }
}

/** @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** A signed link names the server's public URL, which need not be this page's. @param {string} url */
export const localLink = (url) => url.slice(url.lastIndexOf("/v1/") + 1);

/** The REST API, as one token sees one workspace. Paths are relative, so a proxy may add a prefix. */
export class Api {
  #options;

  /** @param {{token: string, workspaceId?: string, onUnauthorized?: (problem: Problem) => void}} options */
  constructor(options) {
    this.#options = options;
  }

  /** @param {string} workspaceId */
  within(workspaceId) {
    return new Api({ ...this.#options, workspaceId });
  }

  /** @param {string} path @param {Query} query @param {RequestInit} init */
  async fetch(path, query, init) {
    const { token, workspaceId, onUnauthorized } = this.#options;
    const response = await fetch(`v1/${path}${queryString({ workspaceId, ...query })}`, {
      ...init,
      headers: { ...init.headers, authorization: `Bearer ${token}` },
    }).catch(() => {
      throw new Problem({ detail: "Jobdock did not answer. Check your connection, and that the server is running." });
    });
    if (response.ok) return response;
    const { status } = response;
    const body = await response.json().catch(() => null);
    const problem = new Problem({ detail: `The server answered ${status}.`, ...body, status });
    if (status === 401) onUnauthorized?.(problem);
    throw problem;
  }

  /** @param {string} path @param {Query} query */
  async get(path, query = {}) {
    return parseJson(await (await this.fetch(path, query, {})).text());
  }

  /** Every page of a short list. @param {string} path */
  async all(path) {
    /** @type {Listing<any>} */
    let listing = await this.get(path, { limit: 200 });
    const items = listing.items;
    while (listing.nextCursor) {
      listing = await this.get(path, { limit: 200, cursor: listing.nextCursor });
      items.push(...listing.items);
    }
    return items;
  }

  /**
   * @param {"POST" | "PUT" | "PATCH" | "DELETE"} method
   * @param {string} path @param {object} [body] @param {Query} query
   */
  async send(method, path, body, query = {}) {
    const content = body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
    const text = await (await this.fetch(path, query, { method, ...content })).text();
    return text ? parseJson(text) : null;
  }

  /** @param {File} file @returns {Promise<string>} Its `fileId`. */
  async upload(file) {
    const headers = { "content-type": "application/octet-stream" };
    const response = await this.fetch("files", { name: file.name }, { method: "POST", headers, body: file });
    return (await response.json()).fileId;
  }
}
