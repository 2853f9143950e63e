import assert from "node:assert/strict";
import { test } from "node:test";
import { examplesIn, readPage, runBesideDemo } from "./support/manual.mjs";

test("the README's first job runs as it is written, against the demo", async (t) => {
  const section = (await readPage("README.md")).split("## Your first job")[1].split("\n## ")[0];
  const [submitted, released] = await runBesideDemo(t, examplesIn(section));

  // The job follows curl's answer, which has no line end.
  const job = JSON.parse(submitted.slice(submitted.indexOf("{\n")));
  const shown = JSON.parse(section.match(/```json\n(.*?)```/s)[1]);
  const steady = (document) => ({ ...document, jobId: typeof document.jobId, durationMs: typeof document.durationMs });
  assert.deepEqual(steady(Object.fromEntries(Object.keys(shown).map((key) => [key, job[key]]))), steady(shown));
  assert.match(released, /completed, held.*completed, released.*"TEXT": "PUBLISH THIS"/s);
});
