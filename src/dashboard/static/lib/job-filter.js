/** @import { JobSummary } from "../types.js" */
import { plainText } from "./json.js";

export const STATUSES = ["pending", "processing", "completed", "failed", "cancelled", "interrupted"];
const METADATA = "metadata.";

/** @param {keyof JobSummary} key @returns {(job: JobSummary, wanted: string) => boolean} */
const equals = (key) => (job, wanted) => job[key] === wanted;

/** @param {JobSummary} job */
const kindOf = ({ type, sourceJobId }) => (type === "batch" ? "batch" : sourceJobId ? "release" : "work");

/** @param {JobSummary} job */
function queueStateOf(job) {
  if (!job.waitingFor || kindOf(job) !== "work") return null;
  if (["worker", "no_worker"].includes(job.waitingFor)) return "ready";
  return ["key", "rate", "spec", "paused"].includes(job.waitingFor) ? "limited" : "not_due";
}

/** The parameters of the job list, each with the test that the server makes. @type {Record<string, (job: JobSummary, wanted: string) => boolean>} */
const TESTS = {
  status: (job, wanted) => wanted.split(",").includes(job.status),
  type: equals("type"),
  ref: equals("ref"),
  specId: equals("specId"),
  parentJobId: equals("parentJobId"),
  spawnedByJobId: equals("spawnedByJobId"),
  createdBy: equals("createdBy"),
  errorCode: (job, wanted) => plainText(job.errorDetails?.code) === wanted,
  retried: (job, wanted) => String(job.retryJobId !== null) === wanted,
  createdAfter: (job, wanted) => Date.parse(job.createdAt) >= Date.parse(wanted),
  createdBefore: (job, wanted) => Date.parse(job.createdAt) < Date.parse(wanted),
  endedAfter: (job, wanted) => Date.parse(job.endTime ?? "") >= Date.parse(wanted),
  endedBefore: (job, wanted) => Date.parse(job.endTime ?? "") < Date.parse(wanted),
  kind: (job, wanted) => wanted.split(",").includes(kindOf(job)),
  queueState: (job, wanted) => queueStateOf(job) === wanted,
};

/** Which jobs a list, a count or a bulk action is about. */
export class JobFilter {
  /** @param {Record<string, string | null | undefined>} query What is no filter is left out. */
  constructor(query) {
    const given = Object.entries(query).filter(
      ([name, value]) => value && (Object.hasOwn(TESTS, name) || name.startsWith(METADATA)),
    );
    this.query = /** @type {Record<string, string>} */ (Object.fromEntries(given));
  }

  get isEmpty() {
    return Object.keys(this.query).length === 0;
  }

  get statuses() {
    return this.query.status?.split(",") ?? STATUSES;
  }

  /** @returns {[key: string, value: string][]} */
  get metadata() {
    return Object.entries(this.query)
      .filter(([name]) => name.startsWith(METADATA))
      .map(([name, value]) => [name.slice(METADATA.length), value]);
  }

  /** As the body of a bulk action has it. */
  get body() {
    const plain = Object.entries(this.query).filter(([name]) => !name.startsWith(METADATA));
    const { retried } = this.query;
    return {
      ...Object.fromEntries(plain),
      retried: retried && retried === "true",
      metadata: Object.fromEntries(this.metadata),
    };
  }

  /** @param {Record<string, string | null>} changes */
  with(changes) {
    return new JobFilter({ ...this.query, ...changes });
  }

  /** @param {JobSummary} job */
  matches(job) {
    return (
      Object.entries(this.query).every(([name, wanted]) => TESTS[name]?.(job, wanted) ?? true) &&
      this.metadata.every(([key, wanted]) => plainText(job.metadata?.[key]) === wanted)
    );
  }
}
