// The worker process of any queue. It loads only that queue's code, so that its memory is that queue's.
import { once } from "node:events";
import { now } from "./clock.mjs";

/** @type {{ work: import("../queues/queue.mjs").Work }} */
const { work } = await import(process.argv[2]);
process.on("disconnect", () => process.exit());
process.send?.("loaded");

const [orders] = await once(process, "message");
const { jobs, pickupsPerMessage = 1 } = orders;
let seen = 0;
/** @type {number[]} */
const pickups = [];
await work(orders, ({ sentAt }) => {
  if (sentAt) pickups.push(now() - sentAt);
  else if (++seen === jobs) process.send?.("seen all");
  if (pickups.length === pickupsPerMessage) process.send?.(pickups.splice(0));
});
