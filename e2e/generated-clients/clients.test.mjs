// The clients that openapi-generator makes from the checked-in document, with its default options.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { cleanEnv, issueToken, jobdock, startDatabase, startServer } from "../support/jobdock.mjs";

const run = promisify(execFile);
const root = join(import.meta.dirname, "../..");
const documentPath = join(root, "openapi/openapi.json");

const pascalCase = (id) => id.replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());
const camelCase = (id) => id.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

/** Where each generator puts its operations, and how it declares one. */
const GENERATORS = {
  python: { folder: "openapi_client/api", declaration: (id) => `def ${id}\\(` },
  go: { folder: ".", declaration: (id) => `func \\(a \\*\\w+APIService\\) ${pascalCase(id)}\\(` },
  java: { folder: "src/main/java/org/openapitools/client/api", declaration: (id) => `public \\S+ ${camelCase(id)}\\(` },
  "typescript-fetch": { folder: "apis", declaration: (id) => `async ${camelCase(id)}\\(` },
};

const output = await mkdtemp(join(tmpdir(), "jobdock-clients-"));
after(() => rm(output, { recursive: true }));

async function generate(generator) {
  const folder = await mkdtemp(join(output, generator));
  const codeOnly = "apiDocs=false,modelDocs=false,apiTests=false,modelTests=false";
  const options = ["-i", documentPath, "-g", generator, "-o", folder, "--global-property", codeOnly];
  // Java's optimizing compiler only slows a run this short.
  const env = cleanEnv({ JAVA_OPTS: "-XX:TieredStopAtLevel=1" });
  await run(join(root, ".venv/bin/openapi-generator-cli"), ["generate", ...options], { env });
  return folder;
}

async function operationIds() {
  const { paths, webhooks } = JSON.parse(await readFile(documentPath, "utf8"));
  const operations = Object.values({ ...paths, ...webhooks }).flatMap(Object.values);
  return operations.map((operation) => operation.operationId);
}

async function sourceIn(folder) {
  const files = (await readdir(folder, { withFileTypes: true })).filter((entry) => entry.isFile());
  const sources = await Promise.all(files.map((file) => readFile(join(folder, file.name), "utf8")));
  return sources.join("\n");
}

for (const [generator, { folder, declaration }] of Object.entries(GENERATORS)) {
  test(`the ${generator} client has every operation`, async () => {
    const source = await sourceIn(join(await generate(generator), folder));
    const missing = (await operationIds()).filter((id) => !new RegExp(declaration(id)).test(source));
    assert.deepEqual(missing, []);
  });
}

test("the python client takes a job from its submit to its webhook", async (t) => {
  const client = await generate("python");
  let server;
  const database = await startDatabase();
  t.after(async () => {
    await server?.stop();
    await database.stop();
  });
  server = await startServer(database);
  await jobdock(database, "workspace", "create", "acme");
  const token = await issueToken(database, "admin,write,work");

  const env = cleanEnv({ PYTHONPATH: client, JOBDOCK_URL: server.url, JOBDOCK_TOKEN: token });
  const { stdout } = await run(join(root, ".venv/bin/python"), [join(import.meta.dirname, "flow.py")], { env });
  const job = JSON.parse(stdout);
  assert.equal(job.status, "completed");
  assert.equal(job.result, "Hello, Ada");
});
