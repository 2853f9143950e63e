import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { test } from "node:test";
import { readPage, repository } from "./support/manual.mjs";

async function filesIn(folder, ending) {
  const names = await readdir(new URL(folder, repository), { recursive: true });
  return names.filter((name) => name.endsWith(ending)).map((name) => folder + name);
}

const proseOf = async (page) => (await readPage(page)).replace(/^```.*?^```/gms, "");

/** The anchors that GitHub gives a page's headings. */
async function anchorsOf(page) {
  const headings = [...(await proseOf(page)).matchAll(/^#+ (.*)/gm)].map(([, heading]) => heading.toLowerCase());
  return headings.map((heading) => `#${heading.replace(/[^\p{L}\p{N}_ -]/gu, "").replaceAll(" ", "-")}`);
}

async function resolves(target) {
  if (target.protocol !== "file:") return true;
  if (!existsSync(target)) return false;
  return !target.hash || !target.pathname.endsWith(".md") || (await anchorsOf(target)).includes(target.hash);
}

test("every relative link in the manual leads to a file, and to a heading if it names one", async () => {
  const broken = [];
  for (const page of ["README.md", "examples/README.md", ...(await filesIn("docs/", ".md"))]) {
    for (const [, link] of (await proseOf(page)).matchAll(/\]\(([^)\s]+)\)/g)) {
      if (!(await resolves(new URL(link, new URL(page, repository))))) broken.push(`${page}: ${link}`);
    }
  }
  assert.deepEqual(broken, []);
});

test("every test that a guarantee names exists", async () => {
  const sources = (await Promise.all((await filesIn("tests/it/", ".rs")).map(readPage))).join("\n");
  const lastCells = (await readPage("docs/operate/guarantees.md")).match(/[^|\n]+\|$/gm).join("");
  const named = [...lastCells.matchAll(/(?<!\[)`(\w+)`/g)].map(([, name]) => name);
  assert.notEqual(named.length, 0);
  const missing = named.filter((name) => !sources.includes(`fn ${name}(`));
  assert.deepEqual(missing, []);
});
