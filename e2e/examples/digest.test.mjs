import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { deploy, inRepository, python, runDuring } from "../mcp/support/deployment.mjs";
import { cleanEnv, eventually } from "../support/jobdock.mjs";

const deployment = await deploy();
after(deployment.stop);
const run = promisify(execFile);

for (const [command, program, unitTests] of [
  [python, "examples/python/digest.py", ["-m", "unittest"]],
  [process.execPath, "examples/typescript/digest.ts", ["digest.test.ts"]],
]) {
  test(`${program} gets through the 429s, and mails the reviewer's edit once`, async (t) => {
    const { env, rest, grant } = await deployment.workspace();
    const services = runDuring(t, python, [inRepository("examples/services.py"), "0"]);
    const printed = [];
    createInterface(services.stdout).on("line", (line) => printed.push(line));
    const SERVICES_URL = (await eventually("the services listen", () => printed[0])).split(" ").at(-1);

    await run(command, [inRepository(program), "sync"], { env: cleanEnv(deployment.adminEnv) });
    const workerEnv = { ...env, SERVICES_URL, JOBDOCK_TOKEN: (await grant(["work"])).token };
    const startWorker = () => runDuring(t, command, [inRepository(program)], workerEnv);
    const first = startWorker();

    const names = [..."abcdefgh"];
    const input = { documents: [...names, "missing"], to: "team@example.com" };
    const { jobId } = await rest("POST", "/v1/jobs", { type: "digest", input });
    const waiting = async () => (await rest("GET", "/v1/jobs?type=check_digest")).items[0];
    const check = await rest("GET", `/v1/jobs/${(await eventually("a person is asked", waiting)).jobId}`);
    const summary = `${names.map((name) => `All is well in ${name}.`).join(" ")} (There is no document missing.)`;
    assert.deepEqual(check.input, { to: input.to, text: summary });
    assert.ok(printed.some((line) => line.startsWith("429")));

    // People take their time, and the workers are replaced meanwhile.
    first.kill();
    const edit = { to: input.to, text: "All is well." };
    await rest("POST", `/v1/jobs/${check.jobId}/release`, { result: edit });
    startWorker();
    startWorker();
    assert.deepEqual((await rest("GET", `/v1/jobs/${jobId}?wait=45`)).result, { sent: true });
    const mails = printed.filter((line) => line.startsWith("mail ")).map((line) => JSON.parse(line.slice(5)));
    assert.deepEqual(mails, [edit]);
  });

  test(`the unit tests of ${program} pass with no server`, async () => {
    const { NODE_TEST_CONTEXT: _, ...env } = cleanEnv();
    const { stdout, stderr } = await run(command, unitTests, { cwd: dirname(inRepository(program)), env });
    assert.match(stdout + stderr, /Ran 4 tests|pass 4/);
  });
}
