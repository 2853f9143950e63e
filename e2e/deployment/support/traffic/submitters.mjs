// Callers that each submit jobs of every type in turn, at a steady pace, and do not wait for the results.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../../../support/jobdock.mjs";
import { TYPES } from "./workers.mjs";

const MOST_JOBS_EACH = 500;
const PACE_MS = 300;

/** `callers` has a function `(type, input)` for each name, which submits a job and gives its id. */
export function startSubmitters(callers) {
  const jobs = [];
  const failures = [];
  let stopping = false;

  async function keepSubmitting([caller, submit]) {
    for (let count = 0; !stopping; count++) {
      assert(count < MOST_JOBS_EACH, "the traffic has gone on for too long");
      const [type, name, began] = [TYPES[count % TYPES.length], `${caller} ${count}`, Date.now()];
      const jobId = await submit(type, { name });
      jobs.push({ caller, type, name, jobId, submitMs: Date.now() - began });
      await sleep(PACE_MS);
    }
  }
  const loops = Object.entries(callers).map((entry) => keepSubmitting(entry).catch((error) => failures.push(error)));

  return {
    jobs,

    /** Waits until each caller has submitted another job of every type, and gives those jobs. */
    nextRound() {
      const earlier = jobs.length;
      return eventually("every caller has submitted another job of every type", () => {
        assert.ifError(failures[0]);
        const round = jobs.slice(earlier);
        const isThrough = (name) => round.filter(({ caller }) => caller === name).length >= TYPES.length;
        return Object.keys(callers).every(isThrough) && round;
      });
    },

    async finish() {
      stopping = true;
      await Promise.all(loops);
      assert.ifError(failures[0]);
    },

    /** Does not wait, since after a failure a caller may go on trying for a while. */
    stop() {
      stopping = true;
    },
  };
}
