// The command line.
import { parseArgs } from "node:util";
import { ABUSES } from "./abuses.mjs";

/** @type {Record<string, string[]>} */
const MEASURES = {
  peers: ["drain", "loners", "one-call", "bulk", "single", "status", "fields", "pickup", "memory"],
  scale: ["drain", "status", "lists"],
  starts: ["snapshot", "blocked", "keys", "rate", "schedules"],
  waits: ["open", "waiter", "webhook"],
  workflows: ["pickup", "children", "backlog"],
  python: ["plain", "many", "steps"],
  load: ["copy", "large", "drain"],
  neighbours: Object.keys(ABUSES),
  capacity: ["single", "bulk"],
  cleanup: [],
  views: [],
  workspaces: [],
  sdks: ["plain", "steps"],
  mixed: ["steady", "full"],
  retention: ["single", "bulk"],
  mcp: ["reads", "writes"],
};
const BY_DEFAULT = Object.keys(MEASURES).filter((suite) => suite !== "retention");

const USAGE = `Usage: benches/run [SUITE | SUITE:MEASURE]... [--rounds 3] [--scale 1] [--alone]

${Object.entries(MEASURES)
  .map(([suite, measures]) => `  ${suite.padEnd(12)}${measures.join(", ")}`)
  .join("\n")}

With no suite named, all run but retention. Each of its measures takes 11 minutes, and runs once whatever --rounds says.

  --rounds  How often to measure each thing
  --scale   Multiplies every size and duration; 0.01 only shows that the benchmarks run
  --alone   Leaves out the peers`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "3" },
    scale: { type: "string", default: "1" },
    alone: { type: "boolean", default: false },
    help: { type: "boolean", default: false },
  },
});
const asked = (positionals.length > 0 ? positionals : BY_DEFAULT).map((name) => name.split(":"));

export const options = {
  suites: asked.map(([suite]) => suite),
  rounds: Number(values.rounds),
  scale: Number(values.scale),
  alone: values.alone,
};

const known = asked.every(([suite, measure]) => suite in MEASURES && (!measure || MEASURES[suite].includes(measure)));
if (values.help || !known || !(options.rounds >= 1 && options.scale > 0)) {
  console.error(USAGE);
  process.exit(values.help ? 0 : 2);
}

/** @type {(suite: string, measure: string) => boolean} */
export const wanted = (suite, measure) => asked.some(([name, only = measure]) => name === suite && only === measure);

/** @type {(full: number, least?: number) => number} */
export const scaled = (full, least = 1) => Math.max(least, Math.round(full * options.scale));
