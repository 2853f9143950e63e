import assert from "node:assert/strict";
import { test } from "node:test";
import { examplesIn, readPage, runBesideDemo } from "./support/manual.mjs";

/** Blanks what differs from run to run. */
const steady = (output) =>
  output
    .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, "ID")
    .replace(/\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+/g, "TIME")
    .replace(/\(\S+:\d+\)$/gm, "(WORKER)");

const tutorial = await readPage("docs/learn/tutorial.md");
const definitionOfApi = [{ commands: tutorial.match(/^api\(\) \{.*?^\}\n/ms)[0] }];
const wholeTutorial = examplesIn(tutorial);

/** What a reader has run before each page. */
const preludes = {
  "learn/tutorial": [],
  "use/jobs": wholeTutorial,
  "use/release": wholeTutorial,
  "use/rest": wholeTutorial,
  "use/workflows": definitionOfApi,
  "use/timeline": definitionOfApi,
  "use/keys-and-rates": definitionOfApi,
  "use/schedules": definitionOfApi,
  "use/data-jobs": definitionOfApi,
  "use/data-files": definitionOfApi,
  "use/spec-edits": definitionOfApi,
  "use/queries": definitionOfApi,
  "operate/many-jobs": definitionOfApi,
};

for (const [page, prelude] of Object.entries(preludes)) {
  test(`the commands in docs/${page}.md print what it says they do`, async (t) => {
    const own = examplesIn(await readPage(`docs/${page}.md`));
    assert.notEqual(own.length, 0);
    const examples = [...prelude, ...own];
    const printed = await runBesideDemo(t, examples);

    const transcript = (outputOf) => examples.map((example, index) => example.commands + steady(outputOf(index)));
    assert.deepEqual(
      transcript((index) => printed[index]),
      transcript((index) => examples[index].shown ?? ""),
    );
  });
}
