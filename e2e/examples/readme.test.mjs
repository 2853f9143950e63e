import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { examplesIn, readPage, repository, runBesideDemo } from "./support/manual.mjs";

test("the README's first job runs as it is written, against the demo", async (t) => {
  const section = (await readPage("README.md")).split("## Your first job")[1].split("\n## ")[0];
  const program = section.match(/```python\n(.*?)```/s)[1];
  const setUp = `ln -s '${fileURLToPath(repository)}sdk' .\ncat > shout.py <<'END'\n${program}END\n`;
  const examples = examplesIn(section);
  const [, submitted, released] = await runBesideDemo(t, [{ commands: setUp }, ...examples]);

  const job = JSON.parse(submitted.slice(submitted.indexOf("{\n")));
  const shown = JSON.parse(section.match(/```json\n(.*?)```/s)[1]);
  const steady = (document) => ({ ...document, jobId: typeof document.jobId, durationMs: typeof document.durationMs });
  assert.deepEqual(steady(Object.fromEntries(Object.keys(shown).map((key) => [key, job[key]]))), steady(shown));
  assert.match(released, /completed, held.*completed, released.*"PUBLISH THIS"/s);
});
