// Every figure on the screen, against what the lists of jobs say. `SEED` varies the history.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/jobdock.mjs";
import { clock, DAY, HOUR, MINUTE, SECOND } from "./clock.mjs";
import { makeHistory } from "./history.mjs";
import { issue, newWorkspace, operator, signedIn, signedInWith } from "./stage.mjs";

const UNITS = { ms: 1, s: SECOND, min: MINUTE, h: HOUR, d: DAY };
const BUCKETS = { hour: MINUTE, day: 30 * MINUTE, month: DAY };
const QUEUE_STATES = { worker: "ready", no_worker: "ready", key: "held", rate: "held", paused: "held" };

const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);
const mean = (amounts) => (amounts.length ? sum(amounts) / amounts.length : 0);
const withStatus = (jobs, ...statuses) => jobs.filter(({ status }) => statuses.includes(status));
const inState = (jobs, state) =>
  withStatus(jobs, "pending").filter(({ waitingFor }) => (QUEUE_STATES[waitingFor] ?? "not due") === state);
const endedWithin = (jobs, from, until = Infinity) =>
  jobs.filter(({ endTime }) => Date.parse(endTime) >= from && Date.parse(endTime) < until);
const isWork = (job) => job.type !== "batch" && !job.sourceJobId;
const hasRun = (job) => job.worker !== null;

/** The text is rounded. `slackMs` allows for what the list cannot tell exactly. */
function assertDuration(text, expectedMs, slackMs = 1) {
  const [, amount, unit] = /([\d.]+) (ms|s|min|h|d)\b/.exec(text);
  const rounding = (amount < 10 ? 0.05 : 0.5) * UNITS[unit];
  assert(Math.abs(amount * UNITS[unit] - expectedMs) <= rounding + slackMs, `${text} is not ${expectedMs} ms`);
}

/** All at once, since the page keeps drawing itself again. */
const readFigures = (page) =>
  page.locator("main").evaluate((main) => {
    const each = (within, selector, read) => [...within.querySelectorAll(selector)].map(read);
    const withLink = (node) => ({
      // biome-ignore lint/performance/useDomNodeTextContent: the test needs the lines as they are laid out.
      text: node.innerText.replaceAll("\u00a0", " "),
      href: (node.querySelector("a") ?? node).href,
    });
    const cardOf = (card) => ({
      rows: each(card, "tbody tr", (row) => each(row, "td", withLink)),
      bars: each(card, "g title", (title) => title.textContent.split("\n").slice(1)),
    });
    const tileOf = (tile) => {
      const [label, amount, detail] = [...tile.children].map((part) => withLink(part).text);
      return [label, { amount, detail, href: tile.href }];
    };
    return {
      badge: document.querySelector(".sidebar .count").textContent,
      tiles: Object.fromEntries(each(main, ".figure", tileOf)),
      cards: Object.fromEntries(each(main, "section.card", (card) => [card.ariaLabel, cardOf(card)])),
    };
  });

const textsOf = ({ rows }) => rows.map((row) => row.map(({ text }) => text));

test("usage follows the database's clock across midnight and the end of a month", async (t) => {
  const today = new Date();
  const firstOfMonth = Date.UTC(today.getUTCFullYear(), today.getUTCMonth() - 2);
  const { page, api, open, submit, claim } = await signedIn(t, undefined, { timezoneId: "Pacific/Auckland" });
  await operator("PUT", "/v1/job-types/priced", { credits: 1.5 });
  /** It belongs to the day on which it ends. */
  async function runBetween(start, end) {
    clock.set(start);
    await submit({ type: "priced" });
    const report = await claim("priced", { leaseSeconds: 3_600 });
    clock.set(end);
    await report("complete");
  }
  for (const midnight of [firstOfMonth - DAY, firstOfMonth]) {
    await runBetween(midnight - 90 * SECOND, midnight - 30 * SECOND);
    await runBetween(midnight - 20 * SECOND, midnight + 40 * SECOND);
  }

  const dayOf = (time) => new Date(time).toISOString().slice(0, 10);
  const days = [firstOfMonth - 2 * DAY, firstOfMonth - DAY, firstOfMonth].map(dayOf);
  const byDay = async (query) => (await api("GET", `/v1/usage?${query}`)).byDay.map(({ key, ended }) => [key, ended]);
  const expected = days.map((day, index) => [day, [1, 2, 1][index]]);
  assert.deepEqual(await byDay(""), expected);
  assert.deepEqual(await byDay(`until=${days[2]}`), expected.slice(0, 2));
  assert.deepEqual(await byDay(`from=${days[1]}&to=${days[1]}`), [expected[1]]);
  // By default it covers the last thirty days and today.
  clock.set(firstOfMonth + 29 * DAY + HOUR);
  assert.deepEqual(await byDay(""), expected.slice(1));

  await open(`usage?month=${days[0].slice(0, 7)}`);
  const earlier = await readFigures(page);
  assert.deepEqual(
    [earlier.tiles.Jobs.amount, earlier.tiles.Credits.amount, earlier.tiles["Run time"].amount],
    ["3", "4.5", "3 min"],
  );
  const completedOn = ({ cards }) => cards["Jobs by day"].bars.map(([completed]) => Number(completed.split(": ")[1]));
  assert.deepEqual(completedOn(earlier).slice(-3), [0, 1, 2]);
  await open(`usage?month=${days[2].slice(0, 7)}`);
  const later = await readFigures(page);
  assert.deepEqual([later.tiles.Jobs.amount, completedOn(later).slice(0, 2)], ["1", [1, 0]]);
});

test("after a random history, every tile, chart and table agrees with the lists", async (t) => {
  const seed = process.env.SEED ?? "1";
  t.diagnostic(`SEED=${seed}`);
  const [team, neighbour] = [await newWorkspace(), await newWorkspace()];
  await makeHistory(team, seed);
  await neighbour.hold("elsewhere");
  const { token } = await issue("ada", ["write", "release"], [team.workspace, neighbour.workspace]);
  const { page, open } = await signedInWith(t, token, team.workspace);

  const isOverdue = (job) => job.waitingFor === "time" && Date.parse(job.runAt) < Date.now();
  const all = await eventually("the due jobs have woken", async () => {
    const { items } = await team.api("GET", "/v1/jobs?limit=1000");
    return !items.some(isOverdue) && items;
  });
  const jobs = all.filter(isWork);
  const byId = new Map(all.map((job) => [job.jobId, job]));
  const settlingTime = ({ endTime, decision }) => Math.max(...[endTime, decision?.at].filter(Boolean).map(Date.parse));
  const dueTime = (job) =>
    Math.max(
      ...[job.createdAt, job.runAt, job.gate === "start" && job.decision?.at].filter(Boolean).map(Date.parse),
      ...job.after.map((id) => settlingTime(byId.get(id))),
    );

  /** Follows the link, through all its pages. */
  async function assertLeadsTo({ href }, expected) {
    const listed = [];
    for (let next = href; next; ) {
      await open(next.split(`#/${team.workspace}/`)[1]);
      listed.push(...(await page.locator("tbody a").evaluateAll((links) => links.map(({ href }) => href.slice(-36)))));
      [next] = await page
        .getByRole("link", { name: "Next page" })
        .evaluateAll((links) => links.map(({ href }) => href));
    }
    assert.deepEqual(
      listed,
      expected.map(({ jobId }) => jobId),
      href,
    );
  }
  async function assertCounts(figure, expected) {
    assert.equal(figure.amount ?? figure.text, String(expected.length));
    if (expected.length) await assertLeadsTo(figure, expected);
  }

  for (const [period, width] of Object.entries(BUCKETS)) {
    await t.test(`the overview's ${period}`, async () => {
      await open(`overview?period=${period}`);
      const { tiles, cards } = await readFigures(page);
      const start = Date.parse(new URLSearchParams(tiles.Completed.href.split("?")[1]).get("endedAfter"));
      assert(Math.abs(start + cards.Throughput.bars.length * width - Date.now()) < width + MINUTE);
      const ended = endedWithin(jobs, start);
      const [completed, failed] = [withStatus(ended, "completed"), withStatus(ended, "failed", "interrupted")];
      await assertCounts(tiles.Completed, completed);
      await assertCounts(tiles.Failed, failed);
      const { items } = await team.api("GET", `/v1/jobs/counts?kind=work&endedAfter=${new Date(start).toISOString()}`);
      assert.equal(items[0].count, ended.length);
      assertDuration(tiles.Completed.detail, mean(completed.map(({ durationMs }) => durationMs)));
      assert(Math.abs(Number.parseFloat(tiles.Failed.detail) - (100 * failed.length) / ended.length) <= 0.051);

      for (const [index, [wait]] of cards["Queue age"].bars.entries()) {
        const bucket = endedWithin(jobs, start + index * width, start + (index + 1) * width);
        assert.deepEqual(
          [...cards.Throughput.bars[index], ...cards.Failures.bars[index]],
          ["completed", "cancelled", "failed", "interrupted"].map(
            (status) => `${status}: ${withStatus(bucket, status).length}`,
          ),
        );
        const started = bucket.filter(hasRun);
        // A job learns of its dependencies a moment after they settle, and by then the clock may have been moved on.
        const slackMs = 50 + mean(started.map(({ after }) => (after.length ? MINUTE : 0)));
        assertDuration(wait, mean(started.map((job) => Date.parse(job.startTime) - dueTime(job))), slackMs);
      }
    });
  }

  await t.test("the open jobs, the queues, the workers and the inbox", async () => {
    await open("overview");
    const { badge, tiles, cards } = await readFigures(page);
    const readAt = Date.now();
    const running = withStatus(jobs, "processing");
    const [ready, held, notDue] = ["ready", "held", "not due"].map((state) => inState(jobs, state).length);
    assert.equal(tiles.Pending.detail, `${ready} ready, ${held} held back, ${notDue} not due`);
    await assertCounts(tiles.Running, running);
    await assertCounts(tiles.Pending, withStatus(jobs, "pending"));

    const queues = Map.groupBy(withStatus(jobs, "pending", "processing"), ({ type }) => type);
    assert.deepEqual(
      textsOf(cards.Queues).map(([type]) => type),
      [...queues.keys()].sort(),
    );
    for (const [type, ...cells] of cards.Queues.rows) {
      const queue = queues.get(type.text);
      const states = ["ready", "held", "not due"].map((state) => inState(queue, state));
      for (const [index, expected] of [...states, withStatus(queue, "processing")].entries())
        await assertCounts(cells[index], expected);
      if (!states[0].length) assert.equal(cells[4].text, "–");
      else assertDuration(cells[4].text, readAt - Math.min(...states[0].map(dueTime)), MINUTE);
    }

    const busy = textsOf(cards.Workers).map(([worker, amount]) => [worker.split("\n")[0], Number(amount)]);
    const byWorker = [...Map.groupBy(running, ({ worker }) => worker)].map(([worker, jobs]) => [worker, jobs.length]);
    assert.deepEqual(
      busy.filter(([, amount]) => amount),
      byWorker.sort(),
    );

    const undecided = all.filter(({ waitingFor }) => waitingFor === "decision").length;
    const { amount, detail, href } = tiles["To decide"];
    assert.deepEqual([badge, amount], [String(undecided + 1), String(undecided + 1)]);
    assert.equal(detail, `in your inbox, ${undecided} of them here`);
    await open(href.split("/").at(-1));
    assert.equal(await page.getByRole("list", { name: "Waiting" }).getByRole("listitem").count(), undecided + 1);
  });

  await t.test("the tabs of the list, the failures and the keys", async () => {
    await open("jobs");
    await page.getByRole("link", { name: `all ${all.length}` }).waitFor();
    const statuses = ["pending", "processing", "completed", "failed", "cancelled", "interrupted"];
    assert.deepEqual(
      (await page.locator("nav[aria-label=Status] small").allInnerTexts()).slice(1).map(Number),
      statuses.map((status) => withStatus(all, status).length),
    );

    await open("failures");
    const { rows } = (await readFigures(page)).cards.Causes;
    const failed = withStatus(all, "failed", "interrupted").filter((job) => !job.sourceJobId && !job.retryJobId);
    const isSeenTo = (batch) =>
      all.every((item) => item.parentJobId !== batch.jobId || item.status === "completed" || item.retryJobId);
    const causes = Map.groupBy(
      failed.filter((job) => job.type !== "batch" || !isSeenTo(job)),
      (job) => `${job.errorDetails.code}\n${job.type}`,
    );
    assert.deepEqual(rows.map(([cause]) => cause.text).sort(), [...causes.keys()].sort());
    for (const [cause, , amount] of rows) await assertCounts(amount, causes.get(cause.text));

    await open("keys");
    const keys = Map.groupBy(
      jobs.filter((job) => job.concurrencyKey && !job.terminal),
      (job) => `${job.concurrencyKey}\n${job.type}`,
    );
    const expected = [...keys]
      .map(([key, own]) => [
        key,
        withStatus(own, "processing").length,
        inState(own, "ready").length + inState(own, "held").length,
      ])
      .filter(([, holding, inLine]) => holding + inLine > 0)
      .map(([key, holding, inLine]) => [key, `${holding} of 1`, String(inLine)]);
    assert.deepEqual(textsOf((await readFigures(page)).cards["Concurrency keys"]).sort(), expected.sort());
  });

  await t.test("the usage of each month", async () => {
    const months = Map.groupBy(
      jobs.filter(({ terminal }) => terminal),
      ({ endTime }) => endTime.slice(0, 7),
    );
    const creditsOf = (some) => String(sum(some.map(({ creditsCharged }) => creditsCharged ?? 0)));
    const runTimes = (some) => some.filter(hasRun).map(({ durationMs }) => durationMs);
    for (const [month, ended] of months) {
      await open(`usage?month=${month}`);
      const { tiles, cards } = await readFigures(page);
      assert.deepEqual(
        [tiles.Jobs.amount, tiles.Jobs.detail, tiles.Credits.amount],
        [String(ended.length), `${withStatus(ended, "completed").length} completed`, creditsOf(ended)],
      );
      assertDuration(tiles["Run time"].amount, sum(runTimes(ended)), ended.length);
      for (const [index, bar] of cards["Jobs by day"].bars.entries()) {
        const day = ended.filter(({ endTime }) => new Date(endTime).getUTCDate() === index + 1);
        const counts = [["completed"], ["failed", "interrupted"], ["cancelled"]];
        assert.deepEqual(
          bar,
          counts.map((statuses) => `${statuses[0]}: ${withStatus(day, ...statuses).length}`),
        );
      }
      const types = Map.groupBy(ended, ({ type }) => type);
      assert.equal(cards["By type"].rows.length, types.size);
      for (const [type, amount, failed, run, credits] of textsOf(cards["By type"])) {
        const own = types.get(type);
        assert.deepEqual(
          [amount, failed, credits],
          [String(own.length), String(withStatus(own, "failed", "interrupted").length), creditsOf(own)],
        );
        if (own.some(hasRun)) assertDuration(run, mean(runTimes(own)));
        else assert.equal(run, "–");
      }
    }
  });
});
