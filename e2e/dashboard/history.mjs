// A random past for a workspace: three days of jobs of every sort, some of them still open.
import { chanceOf } from "../faults/support/chance.mjs";
import { clock, DAY, HOUR, MINUTE, SECOND } from "./clock.mjs";
import { operator } from "./stage.mjs";

const TYPES = {
  print: { credits: 0.25 },
  mail: { credits: 2 },
  scarce: { rateLimit: { limit: 3, perSeconds: 30 * 86_400 } },
  stopped: { paused: true },
};
const WORKERS = ["anna", "bert"];
const AGES = [3 * DAY, 26 * HOUR, 5 * HOUR, 55 * MINUTE, 30 * MINUTE];

export async function makeHistory(team, seed) {
  const { api } = team;
  const chance = chanceOf(seed, "history");
  const submitted = [];
  for (const [type, settings] of Object.entries(TYPES)) {
    await operator("PUT", `/v1/job-types/${type}`, { maxAttempts: 1, ...settings });
  }

  const anyType = () => chance.pick(["print", "print", "mail", "mail", "scarce", "stopped"]);
  const inSeconds = (seconds) => new Date(clock.now() + seconds * SECOND);
  const anyOptions = () =>
    chance.pick([
      {},
      {},
      { concurrencyKey: chance.pick(["north", "south"]) },
      { concurrencyKey: "north" },
      { requiresRelease: true },
      { requiresApproval: true },
      { runAt: inSeconds(chance.pick([2, 365 * 86_400])) },
      submitted.length ? { after: [chance.pick(submitted)], onDependencyFailure: "run" } : {},
    ]);
  const claim = (leaseSeconds) =>
    team.claim(chance.pick(["print", "mail", "scarce"]), { wait: 0, worker: chance.pick(WORKERS), leaseSeconds });

  async function submit() {
    submitted.push((await team.submit({ type: anyType(), ...anyOptions() })).jobId);
  }
  async function submitBatch() {
    await api("POST", "/v1/batches", { type: chance.pick(["print", "mail"]), items: [{}, {}, {}] });
  }
  async function work() {
    const report = await claim(3_600);
    clock.advance(chance.below(20) * SECOND);
    const errorDetails = { code: chance.pick(["jammed", "empty"]) };
    await (chance.oneIn(3) ? report?.("fail", { errorDetails }) : report?.("complete"));
  }
  async function loseWorker() {
    const report = await claim(1);
    clock.advance(2 * SECOND);
    if (report) await api("GET", `/v1/jobs/${report.jobId}?wait=30`);
  }
  async function cancel() {
    if (submitted.length) await api("POST", `/v1/jobs/${chance.pick(submitted)}/cancel`);
  }
  async function decide() {
    const { items } = await api("GET", "/v1/releases?gate=all");
    if (items.length) await api("POST", `/v1/jobs/${chance.pick(items).jobId}/${chance.pick(["release", "reject"])}`);
  }
  async function retry() {
    const { items } = await api("GET", "/v1/jobs?status=failed&retried=false&type=print");
    if (items.length) await api("POST", `/v1/jobs/${chance.pick(items).jobId}/retry`);
  }

  const moves = [...Array(14).fill(submit), ...Array(14).fill(work), submitBatch, cancel, cancel, decide, retry];
  for (const age of AGES) {
    clock.set(Date.now() - age);
    for (const move of chance.shuffle([...moves, chance.oneIn(2) ? loseWorker : decide])) await move();
  }

  // Whatever the seed, every figure has something to count.
  clock.set(Date.now() - 10 * MINUTE);
  await api("POST", "/v1/batches", { type: "report", items: Array(3).fill({ maxAttempts: 1 }) });
  const lost = await team.claim("report", { leaseSeconds: 1 });
  await team.claim("report", { leaseSeconds: 3_600 });
  for (const options of [{ requiresApproval: true }, { type: "stopped" }]) await team.submit(options);
  for (let made = 0; made < 3; made++) await team.submit({ type: "print", concurrencyKey: "north" });
  for (let claimed = 0; claimed < 4; claimed++) await claim(3_600);
  clock.set(Date.now());
  await api("GET", `/v1/jobs/${lost.jobId}?wait=30`);
}
