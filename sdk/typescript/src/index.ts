// The client and the worker for Jobdock.
export { Client, type ClientOptions, type WaitOptions } from "./client.js";
export type { JobDefinition } from "./definition.js";
export * from "./errors.js";
export type * from "./models.js";
export * from "./options.js";
export * as sql from "./sql.js";
export { verifyWebhook } from "./webhooks.js";
export type { Context } from "./worker/context.js";
export { Worker, type WorkerOptions } from "./worker/worker.js";
