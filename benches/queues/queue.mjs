// What the benchmarks need of a queue. Each queue's module exports `open` and `work`.

/** @typedef {{ n?: number, sentAt?: number }} Payload */
/** @typedef {{ url: string, token?: string }} Access */

/**
 * @typedef {object} Queue
 * @property {string} module The URL of the module with its `work`.
 * @property {Access} access How a worker reaches it.
 * @property {number} [serverPid] A library has none: its worker is its server.
 * @property {(payload: Payload) => Promise<unknown>} add
 * @property {(payloads: Payload[]) => Promise<unknown>} addMany
 * @property {(id: string) => Promise<unknown>} status
 * @property {(id: string) => Promise<unknown>} [progress] A status of a few keys only, if it has such a call.
 * @property {() => Promise<string[]>} waitingIds
 * @property {() => Promise<boolean>} busy Whether the store has a job that is taken and not finished.
 * @property {() => Promise<number>} completed
 * @property {() => Promise<void>} close
 */

/** @typedef {(database: import("../support/postgres.mjs").Database) => Promise<Queue>} Open */

/**
 * @typedef {object} Manner
 * @property {number} [loners] That many loops each take one job at a time.
 * @property {boolean} [inOneCall] Jobdock's worker sends each report with its next claim.
 * @property {number} [concurrency] The SDK's worker runs that many jobs at once, in place of its default.
 * @property {number} [steps] The SDK's worker saves that many steps in each job.
 * @property {number} [pickupsPerMessage] Times to pickup are sent in lists of that many, so that sending costs little.
 */

/** @typedef {Access & Manner & { jobs: number }} Orders */
/** @typedef {(orders: Orders, handle: (payload: Payload) => void) => Promise<unknown>} Work */

export {};
