import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { copyFile, mkdir, mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { launchChromium } from "../dashboard/browser.mjs";
import { issueToken, jobdock, restClient, startDatabase, startServer } from "../support/jobdock.mjs";

const root = join(import.meta.dirname, "../..");
const run = (tool, ...args) => promisify(execFile)(join(root, "node_modules/.bin", tool), args, { cwd: root });

/** Compiles inside the checkout, where the compiler finds `openapi-fetch`. */
async function compileClient(t) {
  await mkdir(join(root, "target"), { recursive: true });
  const dir = await mkdtemp(join(root, "target/typescript-client-"));
  t.after(() => rm(dir, { recursive: true }));
  await run("openapi-typescript", "openapi/openapi.json", "-o", join(dir, "api.d.ts"));
  await copyFile(join(import.meta.dirname, "client.ts"), join(dir, "client.ts"));
  const options = ["--strict", "--target", "es2022", "--module", "esnext", "--moduleResolution", "bundler"];
  await run("tsc", ...options, "--types", "openapi-fetch", join(dir, "client.ts")).catch((error) =>
    assert.fail(error.stdout),
  );
  return readFile(join(dir, "client.js"));
}

async function serveFrontEnd(t, client) {
  const files = {
    "/": ["text/html", '<script type="importmap">{"imports": {"openapi-fetch": "/openapi-fetch.js"}}</script>'],
    "/client.js": ["text/javascript", client],
    "/openapi-fetch.js": ["text/javascript", await readFile(new URL(import.meta.resolve("openapi-fetch")))],
  };
  const site = createServer((request, response) => {
    const [type, body] = files[request.url] ?? ["text/plain"];
    response.writeHead(body ? 200 : 404, { "content-type": type }).end(body);
  }).listen(0, "127.0.0.1");
  await once(site, "listening");
  t.after(() => site.close().closeAllConnections());
  return `http://127.0.0.1:${site.address().port}`;
}

test("a generated client compiles under strict TypeScript and drives a job from another origin", async (t) => {
  const origin = await serveFrontEnd(t, await compileClient(t));
  let server, browser;
  const database = await startDatabase();
  t.after(async () => {
    await browser?.close();
    await server?.stop();
    await database.stop();
  });
  server = await startServer(database, { JOBDOCK_CORS_ORIGINS: origin });
  await jobdock(database, "workspace", "create", "acme");
  const operator = restClient(server.url, await issueToken(database, "admin,work"));
  await operator("PUT", "/v1/job-types/greet", {});

  browser = await launchChromium();
  const page = await browser.newPage();
  await page.goto(origin);
  const running = page.evaluate(
    async ([url, token]) => {
      const { runJob } = await import("/client.js");
      return runJob(url, token, (job) => {
        document.title = job.status;
      });
    },
    [server.url, await issueToken(database, "write", "acme")],
  );
  const work = async () => {
    const { jobs } = await operator("POST", "/v1/workers/claim", { types: ["greet"], wait: 20 });
    const [{ jobId, lease, input }] = jobs;
    await page.waitForFunction(() => document.title === "processing");
    const reports = [{ jobId, lease, action: "complete", result: `Hello, ${input.name}` }];
    await operator("POST", "/v1/workers/report", { reports });
  };

  const [job] = await Promise.all([running, work()]);
  assert.equal(job.status, "completed");
  assert.equal(job.result, "Hello, Ada");
});
