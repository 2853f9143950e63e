import { debuglog } from "node:util";

export const log = {
  /** Shown with NODE_DEBUG=jobdock. */
  debug: debuglog("jobdock"),
  warn: (...parts: unknown[]): void => console.warn("jobdock:", ...parts),
};
