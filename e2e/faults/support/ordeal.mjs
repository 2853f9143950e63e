// Keeps two replicas busy while things break, lets the work finish, and audits the ledger.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../../support/jobdock.mjs";
import { errand, startFlakyReceiver, startWorker } from "./actors.mjs";
import { chanceOf } from "./chance.mjs";
import { stubbornClient } from "./client.mjs";
import { install } from "./installation.mjs";
import { Ledger } from "./ledger.mjs";

/** Errands start at this pace whatever becomes of the earlier ones, so that no fault finds the service idle. */
const ERRAND_EVERY_MS = 60;
const WORKERS = 3;
/** Long enough for a delivery whose sender was killed to come due again. */
const SETTLING_MS = 90_000;

/** Each leaves its victim able to work again. */
export const FAULTS = {
  async "kill a server"({ replicas, chance }) {
    const replica = chance.pick(replicas);
    await replica.kill();
    await sleep(chance.below(1_000));
    await replica.restart();
  },
  async "kill both servers"({ replicas }) {
    await Promise.all(replicas.map((replica) => replica.kill()));
    await Promise.all(replicas.map((replica) => replica.restart()));
  },
  async "kill a worker"({ workers, hire, chance }) {
    await workers.splice(chance.below(workers.length), 1)[0].kill();
    hire();
  },
  async "crash PostgreSQL"({ postgres, chance }) {
    await postgres.crash();
    await sleep(chance.below(1_500));
    await postgres.restart();
  },
  "cut the pools": ({ postgres }) => postgres.network.cut(),
  "cut the listeners": ({ postgres }) => postgres.listener.cut(),
  "stall the listeners": ({ postgres }) => postgres.listener.stall(),
};

/** Goes through all the faults in a new order, again and again, until the time is up. */
export async function inflict(faults, seconds, victims, note) {
  const deadline = Date.now() + seconds * 1_000;
  do {
    for (const [name, fault] of victims.chance.shuffle(Object.entries(faults))) {
      await sleep(500 + victims.chance.below(1_500));
      await fault(victims);
      note({ kind: name });
    }
    await sleep(500);
  } while (Date.now() < deadline);
}

/** `tamper` gets the database before the work begins. */
export async function ordeal(t, { seed, seconds, faults, tamper }) {
  const settings = { JOBDOCK_WEBHOOK_RETRY_SECONDS: Array(60).fill(0.2).join() };
  const { postgres, replicas, token, call } = await install(t, { replicas: 2, settings });
  await tamper?.(postgres);
  const ledger = new Ledger();
  const { note } = ledger;
  const trouble = (error) => note({ kind: "trouble", message: error.message });
  const urls = replicas.map(({ url }) => url);

  const receiver = await startFlakyReceiver(chanceOf(seed, "receiver"), note);
  await call("POST", "/v1/webhooks", { url: receiver.url, events: ["release.released"] });

  const workers = [];
  let hired = 0;
  const hire = () => workers.push(startWorker({ urls, token, seed, name: `worker-${++hired}` }, note));
  while (workers.length < WORKERS) hire();

  const givenUp = new AbortController();
  setMaxListeners(0, givenUp.signal);
  const errands = [];
  const arrivals = setInterval(() => {
    const chance = chanceOf(seed, `errand-${errands.length}`);
    const call = stubbornClient({ urls, token, chance, note, signal: givenUp.signal });
    errands.push(errand({ call, chance, note }, errands.length).catch(trouble));
  }, ERRAND_EVERY_MS);

  try {
    await inflict(faults, seconds, { postgres, replicas, workers, hire, chance: chanceOf(seed, "faults") }, note);
    clearInterval(arrivals);
    let finished = false;
    Promise.all(errands)
      .then(() => Promise.all(workers.map((worker) => worker.finish())))
      .then(() => {
        finished = true;
      });
    await eventually("all work is done", () => finished && ledger.releasesAreDelivered, SETTLING_MS).catch(trouble);
  } finally {
    clearInterval(arrivals);
    givenUp.abort();
    receiver.stop();
    await Promise.all(workers.map((worker) => worker.kill()));
  }

  const [{ stored }] = await postgres.sql("select count(*)::int as stored from jobdock.jobs");
  t.diagnostic(`SEED=${seed} ${JSON.stringify(ledger.tally)}`);
  return { breaches: await ledger.audit(call, stored), tally: ledger.tally };
}
