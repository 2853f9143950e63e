import { json } from "node:stream/consumers";
import { eventually } from "../../support/jobdock.mjs";
import { listen } from "./proxy.mjs";

/** Subscribes to all of a workspace's events, and gives a way to wait for one. */
export async function receiveWebhooks(t, workspace) {
  const events = [];
  const receiver = await listen(async (request, response) => {
    events.push(await json(request));
    response.end();
  });
  t.after(receiver.stop);
  await workspace.rest("POST", "/v1/webhooks", { url: receiver.url });
  return (type) => eventually(`${type} is delivered`, () => events.find((event) => event.type === type));
}
