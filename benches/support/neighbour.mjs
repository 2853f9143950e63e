// A noisy workspace's client, as a process of its own. It says when it has begun, and then its answers on request.
import { setPriority } from "node:os";
import { ABUSES, noisyClient } from "./abuses.mjs";

// A real one would run on another machine.
setPriority(19);
const noisy = noisyClient(JSON.parse(process.env.TARGET ?? ""));
await ABUSES[process.argv[2]].start(noisy);
process.on("message", () => process.send?.(noisy.statuses));
process.on("disconnect", () => process.exit());
process.send?.("begun");
