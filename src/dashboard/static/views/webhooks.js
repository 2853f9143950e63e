/** @import { Listing, Page, Schemas } from "../types.js" */
import { h, region } from "../lib/dom.js";
import { dateTime, duration, shortId } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { ask, confirmFirst, revealOnce, tell } from "../ui/dialog.js";
import { checkbox, checkGroup, field, input } from "../ui/form.js";
import { badge, button, card, code, empty, heading, link, tabs, time, titled } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";

/** @typedef {Schemas["Webhook"]} Webhook */
/** @typedef {Schemas["Delivery"]} Delivery */

/** @type {Schemas["EventType"][]} */
const EVENTS = [
  "job.completed",
  "job.failed",
  "job.cancelled",
  "job.interrupted",
  "release.requested",
  "release.released",
  "release.rejected",
  "approval.requested",
  "approval.granted",
  "approval.rejected",
  "schedule.skipped",
  "spec.ready",
  "spec.failed",
];

/** @param {Page} page */
export async function webhooksView(page) {
  const { status, cursor, webhookId } = page.query;
  const endpoints = region((/** @type {Webhook[]} */ webhooks) => endpointsCard(page, webhooks, load));
  const deliveries = region((/** @type {[Listing<Delivery>, Webhook[]]} */ [listing, webhooks]) =>
    deliveriesCard(page, listing, webhooks, load),
  );
  async function load() {
    const [listing, webhooks] = await Promise.all([
      page.api.get("deliveries", { status, cursor, webhookId, limit: 25 }),
      page.api.all("webhooks"),
    ]);
    endpoints.show(webhooks);
    deliveries.show([listing, webhooks]);
  }
  await watch(page, load, { everyMs: 2_000 });
  return [
    heading(
      "Webhooks",
      "Signed events, sent when a job ends or a spec is ready.",
      button("Add endpoint", () => editEndpoint(page, load), "primary"),
    ),
    endpoints.node,
    deliveries.node,
  ];
}

/** @param {Page} page @param {Webhook[]} webhooks @param {() => Promise<void>} reload */
function endpointsCard(page, webhooks, reload) {
  /** @param {Webhook} webhook */
  const actions = (webhook) => {
    const path = `webhooks/${webhook.webhookId}`;
    const rotate = async () => revealOnce("New signing secret", (await page.api.send("POST", `${path}/rotate`)).secret);
    const remove = () => page.api.send("DELETE", path).then(reload);
    return h(
      "div",
      { class: "actions" },
      button("Send test", () => page.api.send("POST", `${path}/test`).then(reload), "small"),
      button("Edit", () => editEndpoint(page, reload, webhook), "small"),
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
          ({ webhookId, url, description }) =>
            titled(link(page.hrefWith({ webhookId, cursor: null }), url), description),
        ],
        ["Events", ({ events }) => events?.join(", ") ?? "all", "optional"],
        ["Status", ({ enabled, disabledReason }) => titled(badge(enabled ? "active" : "disabled"), disabledReason)],
        ["", actions, "number"],
      ],
      empty("No endpoints yet", "Add one to learn of outcomes without polling."),
    ),
  );
}

/** @param {Page} page @param {() => Promise<void>} reload @param {Webhook} [webhook] */
function editEndpoint(page, reload, webhook) {
  ask(
    webhook ? "Edit endpoint" : "Add endpoint",
    [
      field("URL", input("url", { type: "url", required: true, value: webhook?.url, placeholder: "https://" })),
      field("Description", input("description", { value: webhook?.description })),
      checkGroup(
        "Events",
        EVENTS.map((event) => checkbox("events", event, webhook?.events?.includes(event) ?? true, event)),
      ),
      webhook && checkbox("enabled", "Enabled", webhook.enabled),
    ],
    {
      submit: "Save",
      async onSubmit(values) {
        const chosen = values.list("events");
        const events = chosen.length === EVENTS.length ? null : chosen;
        const settings = { url: values.text("url"), description: values.text("description") ?? null, events };
        if (webhook)
          await page.api.send("PATCH", `webhooks/${webhook.webhookId}`, {
            ...settings,
            enabled: values.checked("enabled"),
          });
        else revealOnce("Signing secret", (await page.api.send("POST", "webhooks", settings)).secret);
        await reload();
      },
    },
  );
}

/** @param {Schemas["DeliveryAttempt"]} attempt */
const answerTo = ({ statusCode, error }) => (statusCode ? `HTTP ${statusCode}` : error);

/** @param {Page} page @param {Listing<Delivery>} listing @param {Webhook[]} webhooks @param {() => Promise<void>} reload */
function deliveriesCard(page, { items, nextCursor }, webhooks, reload) {
  /** @param {Delivery} delivery */
  const actions = (delivery) =>
    h(
      "div",
      { class: "actions" },
      delivery.attempts.length > 0 &&
        button(`Attempts (${delivery.attempts.length})`, () => showAttempts(delivery), "small"),
      button("Replay", () => page.api.send("POST", `deliveries/${delivery.deliveryId}/replay`).then(reload), "small"),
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
          [
            "Event",
            ({ event, webhookId }) => titled(event, webhooks.find((webhook) => webhook.webhookId === webhookId)?.url),
          ],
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
      ["When", (attempt) => dateTime(attempt.at)],
      ["Answer", (attempt) => [answerTo(attempt), attempt.response && h("pre", {}, attempt.response)]],
      ["Took", (attempt) => duration(attempt.durationMs), "number"],
    ]),
  );
}
