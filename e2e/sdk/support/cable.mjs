// A way to the server that a test can spoil.
import { once } from "node:events";
import { connect, createServer } from "node:net";

/**
 * `mode` is `whole`, `silent` (nothing passes) or `deaf` (requests arrive, and their answers are cut off). `requests`
 * has the method and the path of each.
 */
export async function layCable(t, url) {
  const sockets = new Set();
  const cable = { mode: "whole", lostAnswers: 0, heard: "", requests: [], breakAll };
  const server = createServer((near) => {
    const far = connect(new URL(url).port, "127.0.0.1");
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => [near, far].map((end) => end.destroy()));
    }
    near.on("data", (bytes) => {
      const [request] = String(bytes).match(/^[A-Z]+ \/v1\/[^ ?]+/) ?? [];
      if (request) cable.requests.push(request);
      if (cable.mode !== "silent") far.write(bytes);
    });
    far.on("data", (bytes) => {
      if (cable.mode === "whole") {
        cable.heard += bytes;
        near.write(bytes);
      } else if (cable.mode === "deaf") {
        cable.lostAnswers++;
        near.destroy();
      }
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  function breakAll() {
    for (const socket of sockets) socket.destroy();
  }
  t.after(() => {
    server.close();
    breakAll();
  });
  return Object.assign(cable, { url: `http://127.0.0.1:${server.address().port}` });
}
