// Calls to the server, with their retries and their errors.
import { setTimeout as sleep } from "node:timers/promises";
import { type EventSourceMessage, EventSourceParserStream } from "eventsource-parser/stream";
import { ApiError, ConnectionFailed, type Problem, RateLimited, Unavailable } from "./errors.js";
import { log } from "./log.js";
import { toJson } from "./serialization.js";

const DEFAULT_URL = "http://127.0.0.1:8080";
export const ANSWER_SECONDS = 30;
/** Long enough for an upgrade, during which no server answers. */
export const RETRY_SECONDS = 300;
const FIRST_PAUSE = 0.05;
/** Short, as the server waits only one lease period for its workers once it is back. */
export const LONGEST_PAUSE = 0.5;
const NEVER_CONNECTED = new Set<unknown>(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"]);

export interface Address {
  /** The default is JOBDOCK_URL. */
  url: string;
  /** The default is JOBDOCK_TOKEN. */
  token: string;
  /** For a token that reaches several. The default is JOBDOCK_WORKSPACE. */
  workspace?: string;
}

export function findAddress(given: Partial<Address>): Address {
  const url = (given.url || process.env.JOBDOCK_URL || DEFAULT_URL).trim().replace(/\/+$/, "");
  const token = (given.token || process.env.JOBDOCK_TOKEN || "").trim();
  if (!/^https?:\/\//i.test(url)) {
    throw new TypeError(`Jobdock's URL must begin with http:// or https://, and is '${url}'.`);
  }
  if (!token) throw new TypeError("Jobdock needs a token. Set JOBDOCK_TOKEN, or pass the option token.");
  return { url, token, workspace: given.workspace || process.env.JOBDOCK_WORKSPACE || undefined };
}

/** An id or a name stays one segment, whatever is in it. */
export function path(...segments: string[]): string {
  const unfit = segments.findIndex((segment) => typeof segment !== "string" || /^\.{0,2}$/.test(segment));
  if (unfit >= 0) throw new TypeError(`'${segments[unfit]}' is not an id or a name.`);
  return `/v1/${segments.map(encodeURIComponent).join("/")}`;
}

export function now(): number {
  return performance.now() / 1000;
}

export interface Request {
  body?: string | Blob;
  query?: object;
  headers?: Record<string, string>;
  timeout?: number;
  signal?: AbortSignal;
}

export interface Call extends Omit<Request, "body" | "timeout"> {
  /** A string is JSON already. */
  body?: object | string;
  /** How long the server may hold its answer. */
  wait?: number;
  /** What is not repeatable is tried again only if it cannot have been carried out. */
  isRepeatable?: boolean;
}

export class Api {
  readonly #address: Address;
  readonly #retrySeconds: number;

  constructor(address: Address, retrySeconds: number) {
    this.#address = address;
    this.#retrySeconds = retrySeconds;
  }

  /** Gives the answer's JSON. */
  async call<T>(method: string, path: string, call: Call = {}): Promise<T> {
    const body = typeof call.body === "object" ? toJson(call.body) : call.body;
    const request = { ...call, body, timeout: (call.wait ?? 0) + ANSWER_SECONDS };
    return await this.retrying(() => this.send(method, path, request, readJson<T>), call);
  }

  /** Every item of a list. */
  async *pages<T>(path: string, query: object = {}, signal?: AbortSignal): AsyncGenerator<T> {
    let page = { items: [] as T[], nextCursor: null as string | null };
    do {
      page = await this.call("GET", path, { query: { ...query, limit: 1000, cursor: page.nextCursor }, signal });
      yield* page.items;
    } while (page.nextCursor);
  }

  /** The events of one connection. It ends quietly if that breaks, and the caller connects again. */
  async *events(path: string, signal?: AbortSignal): AsyncGenerator<EventSourceMessage> {
    const open = () => this.send("GET", path, { signal }, async (response) => response.body ?? new ReadableStream());
    const body = await this.retrying(open, { signal });
    try {
      yield* body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
    } catch (cause) {
      signal?.throwIfAborted();
      log.debug("A stream broke: %s", cause);
    }
  }

  async retrying<T>(attempt: () => Promise<T>, { isRepeatable = true, signal }: Call = {}): Promise<T> {
    let giveUpAt: number | undefined;
    for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      try {
        return await attempt();
      } catch (error) {
        if (!isPassingFault(error)) throw error;
        const wasNotTried = error instanceof RateLimited || NEVER_CONNECTED.has(codeOf(error.cause));
        const seconds = (error instanceof ApiError && error.retryAfter) || (pause * (1 + Math.random())) / 2;
        const isFirst = giveUpAt === undefined;
        giveUpAt ??= now() + this.#retrySeconds;
        if (!(isRepeatable || wasNotTried) || now() + seconds > giveUpAt) throw error;
        if (isFirst) log.warn("Trying again:", error.message);
        await sleep(seconds * 1000, undefined, { signal }).catch(() => signal?.throwIfAborted());
      }
    }
  }

  /** One try. It throws unless the answer is a success. */
  async send<T>(method: string, path: string, request: Request, read: (response: Response) => Promise<T>): Promise<T> {
    const url = new URL(this.#address.url + path);
    for (const [name, value] of Object.entries({ workspaceId: this.#address.workspace, ...request.query })) {
      if (value !== undefined && value !== null) url.searchParams.set(name, JSON.parse(toJson(value)));
    }
    const headers = new Headers({ authorization: `Bearer ${this.#address.token}`, ...request.headers });
    const stop = new AbortController();
    const timer = request.timeout && setTimeout(() => stop.abort(), request.timeout * 1000);
    const signal = request.signal ? AbortSignal.any([request.signal, stop.signal]) : stop.signal;
    try {
      const response = await fetch(url, { method, headers, body: request.body, signal, redirect: "error" });
      if (!response.ok) throw await errorOf(response);
      return await read(response);
    } catch (error) {
      request.signal?.throwIfAborted();
      // That is how fetch reports any fault of the network.
      if (!(error instanceof TypeError || stop.signal.aborted)) throw error;
      const cause = (error as Error).cause ?? error;
      const reason = stop.signal.aborted ? "it took too long" : (cause as Error).message || codeOf(cause);
      throw new ConnectionFailed(`No answer from ${this.#address.url}: ${reason}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }
}

export function isPassingFault(error: unknown): error is ConnectionFailed | RateLimited | Unavailable {
  return error instanceof ConnectionFailed || error instanceof RateLimited || error instanceof Unavailable;
}

/** Whether the server's machine or its proxy says that it is down. After silence, it may be up for others. */
export function showsNoServer(error: Error): boolean {
  if (error instanceof ApiError) return [502, 503, 504].includes(error.status);
  return ["ECONNREFUSED", "ECONNRESET"].includes(codeOf(error.cause) ?? "");
}

export async function readJson<T>(response: Response): Promise<T> {
  return JSON.parse((await response.text()) || "null");
}

async function errorOf(response: Response): Promise<ApiError> {
  const text = await response.text();
  // A proxy in between may have answered with a page of its own.
  const isProblem = response.headers.get("content-type")?.startsWith("application/problem+json");
  const problem: Problem = isProblem ? JSON.parse(text) : {};
  return ApiError.of(response.status, problem, Number(response.headers.get("retry-after")) || undefined);
}

function codeOf(cause: unknown): string | undefined {
  return (cause as NodeJS.ErrnoException | undefined)?.code;
}
