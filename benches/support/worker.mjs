// The worker process of any queue. It loads only that queue's code, so that its memory is that queue's.
import { once } from "node:events";
import { now } from "./clock.mjs";

/** @type {{ work: import("../queues/queue.mjs").Work }} */
const { work } = await import(process.argv[2]);
process.on("disconnect", () => process.exit());
process.send?.("loaded");

const [orders] = await once(process, "message");
let seen = 0;
await work(orders, ({ sentAt }) => {
  if (sentAt) process.send?.(now() - sentAt);
  else if (++seen === orders.jobs) process.send?.("seen all");
});
