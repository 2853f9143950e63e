// Steady traffic of every kind, for the time in which servers come and go.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually, restClient } from "../../support/jobdock.mjs";
import { errands } from "./errands.mjs";

const MOST_ROUNDS = 1_000;
const PACE_MS = 200;

/**
 * Runs each errand over and over, on the servers of the latest `route`. They take turns at being an errand's
 * `first` and `second`. `shared` is passed on to the errands.
 */
export async function startTraffic(server, token, shared) {
  const endings = new Map();
  const failures = [];
  const slowest = { ms: 0, call: null };
  let route;
  let stopping = false;

  function timedClient({ url }) {
    const call = restClient(url, token);
    return async (method, path, body) => {
      const began = Date.now();
      const answer = await call(method, path, body);
      const ms = Date.now() - began;
      const isWait = path.includes("wait") || body?.wait;
      if (!isWait && ms > slowest.ms) Object.assign(slowest, { ms, call: `${method} ${path}` });
      return answer;
    };
  }

  function routeTo(servers) {
    route = { clients: servers.map(timedClient), rounds: Object.fromEntries(types.map((type) => [type, 0])) };
  }

  async function repeat(type) {
    const ends = (jobId, event) => endings.set(jobId, event);
    for (let round = 0; !stopping; round++) {
      assert(round < MOST_ROUNDS, "the traffic has gone on for too long");
      const { clients, rounds } = route;
      const [first, second] = [round, round + 1].map((turn) => clients[turn % clients.length]);
      await errands[type]({ ...shared, first, second, type, key: `${type}-${round}`, ends });
      rounds[type]++;
      await sleep(PACE_MS);
    }
  }

  function throwFirstFailure() {
    if (failures.length > 0) throw failures[0];
  }

  const types = Object.keys(errands);
  routeTo([server]);
  for (const type of types) await route.clients[0]("PUT", `/v1/job-types/${type}`, { backoffSeconds: 0 });
  const loops = types.map((type) => repeat(type).catch((error) => failures.push(error)));

  return {
    /** The event that each job's end must have sent, by the job's id. */
    endings,
    /** Of the calls that did not ask to wait. */
    slowest,

    /** Returns when every errand has run that often on these servers, and so has left all others. */
    async run(servers, rounds) {
      routeTo(servers);
      const done = () => {
        throwFirstFailure();
        return Object.values(route.rounds).every((count) => count >= rounds);
      };
      await eventually(`every errand has run ${rounds} times`, done, 90_000);
    },

    async finish() {
      stopping = true;
      await Promise.all(loops);
      throwFirstFailure();
    },

    /** Does not wait, since after a failure an errand may be stuck until its server stops. */
    stop() {
      stopping = true;
    },
  };
}
