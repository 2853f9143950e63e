// As much of S3 as a server needs to store small files and read them back.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

export async function startObjectStore() {
  const objects = new Map();
  const server = createServer(async (request, response) => {
    const etag = '"any"';
    if (request.method === "PUT") {
      objects.set(request.url, await buffer(request));
      return response.writeHead(200, { etag }).end();
    }
    const bytes = objects.get(request.url);
    if (request.method !== "GET" || !bytes) return response.writeHead(404).end();
    const range = `bytes 0-${bytes.length - 1}/${bytes.length}`;
    response.writeHead(206, { etag, "content-range": range, "content-length": bytes.length }).end(bytes);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const location = "s3://bucket/files";
  return {
    settings: {
      JOBDOCK_FILE_STORE: location,
      AWS_ENDPOINT_URL: `http://127.0.0.1:${server.address().port}`,
      AWS_REGION: "us-east-1",
      AWS_ACCESS_KEY_ID: "recorder",
      AWS_SECRET_ACCESS_KEY: "recorder",
      NO_PROXY: "127.0.0.1",
    },
    contents() {
      const hexByPath = Object.fromEntries([...objects].map(([path, bytes]) => [path, bytes.toString("hex")]));
      return objects.size > 0 ? { objectStore: { location, hexByPath } } : {};
    },
    stop: () => server.close().closeAllConnections(),
  };
}
