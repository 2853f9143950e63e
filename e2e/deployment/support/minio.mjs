// MinIO on loopback, behind a gateway that can fail.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, rm } from "node:fs/promises";
import { createServer, request as forward } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { eventually } from "../../support/jobdock.mjs";
import { freePort } from "./postgres.mjs";

const BUCKET = "files";
const PREFIX = "some/prefix";

export async function startMinio() {
  const folder = await mkdtemp(join(tmpdir(), "jobdock-minio-"));
  const data = join(folder, "data");
  await mkdir(join(data, BUCKET), { recursive: true });
  const [port, user, password] = [await freePort(), "tester", randomBytes(16).toString("hex")];
  const env = {
    HOME: folder,
    MINIO_ROOT_USER: user,
    MINIO_ROOT_PASSWORD: password,
    MINIO_BROWSER: "off",
    MINIO_UPDATE: "off",
    MINIO_CALLHOME_ENABLE: "off",
    MINIO_CI_CD: "on",
  };
  const args = ["server", "--quiet", "--address", `127.0.0.1:${port}`, data];
  const minio = spawn(process.env.MINIO_BIN ?? "minio", args, { env, stdio: "ignore" });
  const exited = once(minio, "exit");
  const isUp = () =>
    fetch(`http://127.0.0.1:${port}/minio/health/cluster`).then(
      ({ ok }) => ok,
      () => false,
    );
  await eventually("MinIO is up", isUp);

  /** Says for each request whether to "pass" it on, "refuse" it, or pass it on and "lose the answer". */
  let decide = () => "pass";
  const gateway = createServer(async (request, response) => {
    const fate = await decide(request);
    if (fate === "refuse") return response.destroy();
    const { method, url: path, headers } = request;
    const upstream = forward({ host: "127.0.0.1", port, method, path, headers, agent: false }, (answer) => {
      if (fate === "lose the answer") response.destroy();
      else answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    request.pipe(upstream.on("error", () => response.destroy()));
  });
  await once(gateway.listen(0, "127.0.0.1"), "listening");

  /** MinIO keeps a folder with this file for each object, and for each upload that is under way. */
  async function count(...path) {
    const entries = await readdir(join(data, ...path), { recursive: true }).catch((error) => {
      if (error.code !== "ENOENT") throw error;
      return [];
    });
    return entries.filter((entry) => entry.endsWith("xl.meta")).length;
  }

  return {
    settings: {
      JOBDOCK_FILE_STORE: `s3://${BUCKET}/${PREFIX}`,
      AWS_ENDPOINT_URL: `http://127.0.0.1:${gateway.address().port}`,
      AWS_ACCESS_KEY_ID: user,
      AWS_SECRET_ACCESS_KEY: password,
      AWS_REGION: "us-east-1",
    },
    treat(how) {
      decide = how;
    },
    contents: async () => ({ objects: await count(BUCKET, PREFIX), uploads: await count(".minio.sys/multipart") }),
    async stop() {
      gateway.close().closeAllConnections();
      minio.kill("SIGKILL");
      await exited;
      await rm(folder, { recursive: true, force: true });
    },
  };
}
