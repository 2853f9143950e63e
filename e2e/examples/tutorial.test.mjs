import assert from "node:assert/strict";
import { test } from "node:test";
import { examplesIn, readPage, runBesideDemo } from "./support/manual.mjs";

/** Blanks what differs from run to run. */
const steady = (output) =>
  output
    .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, "ID")
    .replace(/_[0-9a-f]{32}\b/g, "_ID")
    .replace(/\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+/g, "TIME")
    .replace(/^(Took +).*/gm, "$1DURATION")
    .replace(/\(\S+:\d+\)$/gm, "(WORKER)");

/** The pages that only say where `api` is from. */
const borrowsApi = ["data-jobs", "data-files", "spec-edits", "queries", "many-jobs"];
const definitionOfApi = (await readPage("docs/learn/tutorial.md")).match(/^api\(\) \{.*?^\}\n/ms)[0];

for (const page of ["tutorial", "workflows", "keys-and-rates", "schedules", ...borrowsApi]) {
  test(`the commands in docs/${page}.md print what it says they do`, async (t) => {
    const examples = examplesIn(await readPage(`docs/${page}.md`));
    if (borrowsApi.includes(page)) examples.unshift({ commands: definitionOfApi });
    assert.notEqual(examples.length, 0);
    const printed = await runBesideDemo(t, examples);

    const transcript = (outputOf) => examples.map((example, index) => example.commands + steady(outputOf(index)));
    assert.deepEqual(
      transcript((index) => printed[index]),
      transcript((index) => examples[index].shown ?? ""),
    );
  });
}
