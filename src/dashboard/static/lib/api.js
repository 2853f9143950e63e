/** @import { Listing, Query } from "../types.js" */
/** @import { Session } from "./session.js" */
import { jsonBody, jsonOf, Problem, queryString, request } from "./http.js";

/** As a `workspaceId`, it stands for all of the caller's workspaces. */
export const ALL_WORKSPACES = "*";

/** The REST API, as one session sees one workspace. */
export class Api {
  #options;

  /** @param {{session: Session, workspaceId?: string, onUnauthorized?: (problem: Problem) => void}} options */
  constructor(options) {
    this.#options = options;
  }

  /** @param {string} workspaceId */
  within(workspaceId) {
    return new Api({ ...this.#options, workspaceId });
  }

  /** @param {string} path @param {Query} query @param {RequestInit} init */
  async fetch(path, query, init) {
    const { session, workspaceId, onUnauthorized } = this.#options;
    try {
      return await session.withToken((token) =>
        request(`v1/${path}${queryString({ workspaceId, ...query })}`, {
          ...init,
          headers: { ...init.headers, authorization: `Bearer ${token}` },
        }),
      );
    } catch (error) {
      if (error instanceof Problem && error.status === 401) onUnauthorized?.(error);
      throw error;
    }
  }

  /** @param {string} path @param {Query} query */
  async get(path, query = {}) {
    return jsonOf(await this.fetch(path, query, {}));
  }

  /** Null if there is no such thing. @param {string} path */
  async find(path) {
    try {
      return await this.get(path);
    } catch (error) {
      if (error instanceof Problem && error.status === 404) return null;
      throw error;
    }
  }

  /** Every page of a short list. @param {string} path @param {Query} query */
  async all(path, query = {}) {
    /** @type {Listing<any>} */
    let listing = await this.get(path, { ...query, limit: 200 });
    const items = listing.items;
    while (listing.nextCursor) {
      listing = await this.get(path, { ...query, limit: 200, cursor: listing.nextCursor });
      items.push(...listing.items);
    }
    return items;
  }

  /**
   * @param {"POST" | "PUT" | "PATCH" | "DELETE"} method
   * @param {string} path @param {object} [body] @param {Query} query
   */
  async send(method, path, body, query = {}) {
    return jsonOf(await this.fetch(path, query, { method, ...jsonBody(body) }));
  }

  /** @param {File} file @returns {Promise<string>} Its `fileId`. */
  async upload(file) {
    const headers = { "content-type": "application/octet-stream" };
    const response = await this.fetch("files", { name: file.name }, { method: "POST", headers, body: file });
    return (await jsonOf(response)).fileId;
  }
}
