// A loopback port in front of PostgreSQL's socket, standing for a network that can fail.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";

/** `socketDir` is asked for each connection, since a restart moves the socket. */
export async function startProxy(socketDir) {
  const sockets = new Set();
  let refusals = null;
  const server = createServer({ noDelay: true }, (client) => {
    if (refusals) {
      refusals.count += 1;
      return client.destroy();
    }
    const upstream = connect(join(socketDir(), ".s.PGSQL.5432"));
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from);
      from.pipe(to);
      from.on("error", () => to.destroy());
      from.on("close", () => sockets.delete(from));
    }
  });
  const listen = (port) => once(server.listen(port, "127.0.0.1"), "listening");
  await listen(0);
  const { port } = server.address();

  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    port,
    url: `postgres://jobdock@127.0.0.1:${port}/postgres`,
    cut,
    /** Today's connections stay open and never carry another byte. New ones work. */
    stall() {
      for (const socket of sockets) socket.unpipe();
    },
    /** Hangs up on everyone from now on, and gives a running count of those who try. */
    refuse() {
      refusals = { count: 0 };
      cut();
      return refusals;
    },
    close() {
      server.close();
      cut();
    },
    reopen: () => listen(port),
  };
}
