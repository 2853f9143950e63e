// Reads documents, summarizes them, has a person check the summary, and mails it once. See ../README.md.
import { ChildFailed, PermanentError, Worker } from "jobdock";
import { z } from "zod";

const services = process.env.SERVICES_URL ?? "http://127.0.0.1:8090";
export const worker = new Worker({ concurrency: 20 });

const Order = z.object({
  documents: z.array(z.string()).min(1).describe("The names of the documents."),
  to: z.string().describe("Who gets the digest."),
});
const Mail = z.object({ to: z.string(), text: z.string() });
const WEEK = 7 * 24 * 3600;

const readDocument = worker.job(
  "read_document",
  // The limit holds across all workers. Others use the store too, so it may still answer 429.
  { input: z.string(), rateLimit: { limit: 5, perSeconds: 1 } },
  async (ctx, name) => {
    const response = await fetch(`${services}/documents/${encodeURIComponent(name)}`, { signal: ctx.signal });
    if (response.status === 429) await ctx.snooze(Number(response.headers.get("retry-after")));
    if (response.status === 404) throw new PermanentError(`There is no document ${name}.`);
    if (!response.ok) throw new Error(`The store answered ${response.status}.`);
    return await response.text();
  },
);

const sendMail = worker.job("send_mail", { input: Mail }, async (ctx, mail) => {
  // The mailer cannot tell a repeat from a new mail, so this job must never run twice.
  await ctx.commit();
  const response = await fetch(`${services}/mail`, { method: "POST", body: JSON.stringify(mail) });
  if (!response.ok) throw new Error(`The mailer answered ${response.status}.`);
});

worker.define("check_digest", { manual: true, description: "Check this digest before it is mailed." });

export const digest = worker.job(
  "digest",
  {
    description: "Summarizes documents, and mails the summary once a person has checked it.",
    input: Order,
    tool: true,
    childTypes: ["read_document", "check_digest", "send_mail"],
  },
  async (ctx, order) => {
    const texts = await ctx.map("read", readDocument, order.documents, { returnExceptions: true });
    const summary = await ctx.step("summarize", () => summarize(texts));
    const review = await ctx.review("check", "check_digest", { to: order.to, text: summary }, { timeout: WEEK });
    if (review.approved) await ctx.invoke("send", sendMail, review.value);
    return { sent: review.approved };
  },
);

/** Takes each document's first sentence. A call to a language model would go here. */
function summarize(texts: (string | ChildFailed)[]): string {
  return texts
    .map((text) => (text instanceof ChildFailed ? `(${text.outcome.error})` : text.replace(/\..*/s, ".")))
    .join(" ");
}

if (import.meta.main) await (process.argv[2] === "sync" ? worker.syncTypes() : worker.run());
