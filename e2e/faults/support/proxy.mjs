// A loopback port in front of PostgreSQL's socket, standing for a network that can fail.
import { once } from "node:events";
import { connect, createServer } from "node:net";

/** `socketPath` is asked for each connection, since a restart or a failover moves the socket. */
export async function startProxy(socketPath) {
  const sockets = new Set();
  let refusals = null;
  let isSilent = false;
  const server = createServer({ noDelay: true }, (client) => {
    if (refusals) {
      refusals.count += 1;
      return client.destroy();
    }
    if (isSilent) return sockets.add(client.on("error", () => {}));
    const upstream = connect(socketPath());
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
    /** The same for new connections too. */
    fallSilent() {
      isSilent = true;
      this.stall();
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
