// Small HTTP servers on loopback.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    async stop() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

/** Sends each request to the next of `targets`, with its own Host. A hang-up is passed on, as real proxies do. */
export function startProxy(targets, addedHeaders = {}) {
  let turn = 0;
  return listen((incoming, outgoing) => {
    const target = targets[turn++ % targets.length];
    const headers = { ...incoming.headers, ...addedHeaders };
    const forwarded = request(target + incoming.url, { method: incoming.method, headers, agent: false }, (answer) => {
      const { connection: _, ...endToEnd } = answer.headers;
      outgoing.writeHead(answer.statusCode, endToEnd).flushHeaders();
      pipeline(answer, outgoing, () => {});
    });
    forwarded.on("error", () => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end()));
    outgoing.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded);
  });
}
