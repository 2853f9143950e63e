// These need no server. Run them with `node --test` in this folder.
import assert from "node:assert/strict";
import { test } from "node:test";
import { approved, rejected, runJob } from "jobdock/testing";
import { digest } from "./digest.ts";

const order = { documents: ["north", "south"], to: "team@example.com" };
const read = ["North is fine. More follows.", new Error("It is gone.")];

test("nothing is sent before a person has decided", async () => {
  const trial = await runJob(digest, order, { children: { read } });
  assert.equal(trial.children.check.input.text, "North is fine. (It is gone.)");
  assert.match(String(trial.error), /did not end in time/);
  assert.equal(trial.children.send, undefined);
});

test("the reviewer's edit is sent", async () => {
  const edit = { to: "team@example.com", text: "All fine." };
  const trial = await runJob(digest, order, { children: { read, check: approved(edit), send: null } });
  assert.deepEqual([trial.result, trial.children.send.input], [{ sent: true }, edit]);
});

test("a rejected digest is not sent", async () => {
  const trial = await runJob(digest, order, { children: { read, check: rejected() } });
  assert.deepEqual(trial.result, { sent: false });
});

test("a saved summary is not made again", async () => {
  const trial = await runJob(digest, order, { steps: { summarize: "Saved." }, children: { read, check: rejected() } });
  assert.equal(trial.children.check.input.text, "Saved.");
});
