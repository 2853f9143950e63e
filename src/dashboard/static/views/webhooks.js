/** @import { Listing, Page, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { dateTime, duration, shortId } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { confirmFirst, revealOnce, tell } from "../ui/dialog.js";
import { badge, button, card, code, empty, heading, link, tabs, time, titled, toast } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";
import { addEndpoint, editEndpoint } from "../ui/webhook-forms.js";

/** @typedef {Schemas["Webhook"]} Webhook */
/** @typedef {Schemas["Delivery"]} Delivery */

/** @param {Page} page */
export async function webhooksView(page) {
  const { status, cursor, webhookId } = page.query;
  const endpoints = region((/** @type {Webhook[]} */ webhooks) => endpointsCard(page, webhooks, () => refresh()));
  const deliveries = region((/** @type {[Listing<Delivery>, Webhook[]]} */ [listing, webhooks]) =>
    deliveriesCard(page, listing, webhooks, () => refresh()),
  );
  async function load() {
    const [listing, own, shared] = await Promise.all([
      page.api.get("deliveries", { status, cursor, webhookId, limit: 25 }),
      page.api.all("webhooks"),
      page.me.globalScopes.includes("admin") ? page.api.all("webhooks", { allWorkspaces: "true" }) : [],
    ]);
    endpoints.show([...own, ...shared]);
    deliveries.show([listing, [...own, ...shared]]);
  }
  /** @type {() => void} */
  const refresh = await watch(page, load, { everyMs: 2_000 });
  return [
    heading(
      "Webhooks",
      "Signed events, sent when a job ends or a spec is ready.",
      button("Add endpoint", () => addEndpoint(page, refresh), "primary"),
    ),
    endpoints.node,
    deliveries.node,
  ];
}

/** @param {Page} page @param {Webhook[]} webhooks @param {() => void} refresh */
function endpointsCard(page, webhooks, refresh) {
  /** @param {Webhook} webhook */
  const actions = (webhook) => {
    const path = `webhooks/${webhook.webhookId}`;
    const rotate = async () => revealOnce("New signing secret", (await page.api.send("POST", `${path}/rotate`)).secret);
    const remove = () => page.api.send("DELETE", path).then(refresh);
    return h(
      "div",
      { class: "actions" },
      button("Send test", () => page.api.send("POST", `${path}/test`).then(refresh), "small"),
      button("Edit", () => editEndpoint(page, path, refresh), "small"),
      button(
        "Rotate",
        () => confirmFirst("Rotate secret", "The old secret signs too, for one more day.", rotate),
        "small",
      ),
      button(
        "Delete",
        () => confirmFirst("Delete endpoint", `Nothing more is sent to ${webhook.url}.`, remove),
        "small",
      ),
    );
  };
  return card(
    "Endpoints",
    table(
      webhooks,
      [
        [
          "Endpoint",
          ({ webhookId, url, description, allWorkspaces }) =>
            titled(link(page.hrefWith({ webhookId, cursor: null }), url), [
              allWorkspaces && [badge("all workspaces"), " "],
              description,
            ]),
        ],
        [
          "Events",
          ({ events, types }) => titled(events?.join(", ") ?? "All", types && `of ${types.join(", ")}`),
          "optional",
        ],
        ["Status", ({ enabled, disabledReason }) => titled(badge(enabled ? "active" : "disabled"), disabledReason)],
        ["", actions, "number"],
      ],
      empty("No endpoints yet", "Add one to learn of outcomes without polling."),
    ),
  );
}

/** Where it last went, which need not be where its endpoint points now. @param {Delivery} delivery @param {Webhook[]} webhooks */
function addressOf({ attempts, webhookId }, webhooks) {
  return attempts.length ? attempts.at(-1)?.url : webhooks.find((webhook) => webhook.webhookId === webhookId)?.url;
}

/** @param {Schemas["DeliveryAttempt"]} attempt */
const answerTo = ({ statusCode, error }) => (statusCode ? `HTTP ${statusCode}` : error);

/** @param {Page} page @param {Listing<Delivery>} listing @param {Webhook[]} webhooks @param {() => void} refresh */
function deliveriesCard(page, { items, nextCursor }, webhooks, refresh) {
  /** @param {Delivery} delivery */
  async function replay({ deliveryId, event }) {
    await page.api.send("POST", `deliveries/${deliveryId}/replay`);
    toast(`${event} is on its way again.`);
    refresh();
  }
  /** @param {Delivery} delivery */
  const actions = (delivery) =>
    h(
      "div",
      { class: "actions" },
      delivery.attempts.length > 0 &&
        button(`Attempts (${delivery.attempts.length})`, () => showAttempts(delivery), "small"),
      delivery.status !== "pending" && button("Replay", () => replay(delivery), "small"),
    );
  const statuses = tabs(
    "Status",
    ["", "pending", "retrying", "delivered", "failed"].map((status) => [
      status || "all",
      page.hrefWith({ status, cursor: null }),
      status === (page.query.status ?? ""),
    ]),
  );

  return card(
    "Deliveries",
    [
      table(
        items,
        [
          ["Event", (delivery) => titled(delivery.event, addressOf(delivery, webhooks))],
          [
            "About",
            ({ jobId, specId }) => {
              const id = jobId ?? specId;
              return id && link(page.href(`${jobId ? "jobs" : "specs"}/${id}`), code(shortId(id)));
            },
            "optional",
          ],
          [
            "Status",
            ({ status, attempts, nextAttemptAt }) =>
              titled(badge(status), [
                attempts.slice(-1).map(answerTo),
                status === "retrying" && nextAttemptAt && [", again ", time(nextAttemptAt)],
              ]),
          ],
          ["Created", (delivery) => time(delivery.createdAt), "number optional"],
          ["", actions, "number"],
        ],
        empty("No deliveries", "Send a test to see one."),
      ),
      pager(page, nextCursor),
    ],
    page.query.webhookId && link(page.hrefWith({ webhookId: null, cursor: null }), "Show all endpoints"),
    statuses,
  );
}

/** @param {Delivery} delivery */
function showAttempts({ event, attempts }) {
  tell(
    `Attempts at ${event}`,
    table(attempts, [
      ["When", (attempt) => titled(dateTime(attempt.at), attempt.url)],
      ["Answer", (attempt) => [answerTo(attempt), attempt.response && h("pre", {}, attempt.response)]],
      ["Took", (attempt) => duration(attempt.durationMs), "number"],
    ]),
  );
}
