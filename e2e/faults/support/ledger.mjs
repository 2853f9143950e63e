// What the service told its users, workers and receiver, and whether it kept its word.

/** A waiter that misses a notice looks again within 5 s. */
const LATEST_ANSWER_MS = 10_000;

const distinct = (entries, key) => [...new Set(entries.map((entry) => entry[key]))];

/** Each gives the breaches for one job, from its final document and its entries by kind. */
const RULES = {
  *"every acknowledged job ends"(job, { acknowledged: [{ mayBeCancelled }] }) {
    if (job.status !== "completed" && !(mayBeCancelled && job.status === "cancelled")) yield `it is ${job.status}`;
  },

  *"exactly one completion counts"(job, { completing = [], accepted = [], refused = [] }) {
    if (job.type !== "chore") return;
    const counted = job.result?.lease;
    if (accepted.some(({ lease }) => lease !== counted)) yield "an accepted completion is not its result";
    if (job.status !== "completed") return;
    if (!completing.some(({ lease }) => lease === counted)) yield "no worker sent its result";
    if (refused.some(({ lease }) => lease === counted)) yield "its result is from a refused completion";
    if (job.result?.attempt !== job.attempt) yield `attempt ${job.result?.attempt} overwrote attempt ${job.attempt}`;
    if (job.creditsCharged !== 1) yield `it was charged ${job.creditsCharged} credits`;
  },

  *"every release is delivered under one webhook-id"(_job, { released, webhook = [] }) {
    if (released && !webhook.some(({ taken }) => taken)) yield "the receiver never took it";
    if (distinct(webhook, "id").length > 1) yield `it came as ${distinct(webhook, "id")}`;
  },

  *"every waiter gets its answer"(job, { answered: [answer] = [] }) {
    if (!answer) yield "its waiter got none";
    else if (answer.status !== job.status) yield `its waiter was told ${answer.status}, and it is ${job.status}`;
    else if (answer.lateMs > LATEST_ANSWER_MS) yield `its waiter was told ${answer.lateMs} ms late`;
  },
};

export class Ledger {
  #entries = [];

  note = (entry) => {
    this.#entries.push(entry);
  };

  of(kind) {
    return this.#entries.filter((entry) => entry.kind === kind);
  }

  get releasesAreDelivered() {
    const delivered = new Set(this.of("webhook").map(({ jobId, taken }) => taken && jobId));
    return this.of("released").every(({ jobId }) => delivered.has(jobId));
  }

  /** How many entries there are of each kind. */
  get tally() {
    return Object.fromEntries(distinct(this.#entries, "kind").map((kind) => [kind, this.of(kind).length]));
  }

  /** Compares the entries with what the service says now. Gives `{rule, breach}` for each difference. */
  async audit(call, storedJobs) {
    const breaches = this.of("trouble").map(({ message }) => ({ rule: "every call is answered", breach: message }));
    const byJob = Map.groupBy(this.#entries, (entry) => entry.jobId);
    const acknowledged = this.of("acknowledged");
    let earned = 0;
    for (const { jobId } of acknowledged) {
      const job = await call("GET", `/v1/jobs/${jobId}`);
      const entries = Object.groupBy(byJob.get(jobId), (entry) => entry.kind);
      if (job.type === "chore" && job.status === "completed") earned += 1;
      for (const [rule, check] of Object.entries(RULES)) {
        for (const breach of check(job, entries)) breaches.push({ rule, breach: `${jobId}: ${breach}` });
      }
    }

    const { creditsCharged } = await call("GET", "/v1/usage");
    if (creditsCharged !== earned) {
      breaches.push({ rule: "credits are charged once", breach: `${creditsCharged} for ${earned} jobs` });
    }
    if (storedJobs !== acknowledged.length) {
      breaches.push({ rule: "a repeated submit makes one job", breach: `${storedJobs} for ${acknowledged.length}` });
    }
    return breaches;
  }
}
