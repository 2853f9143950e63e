// What a running job needs from outside. In jobdock/testing, a stand-in gives the same.
import { type Api, path } from "../api.js";
import * as files from "../files.js";
import type { ClaimedJob, Item, Outcome, ReportResult, StoredFile } from "../models.js";
import type { Link } from "./link.js";
import { encode, type Fields, held, type Note } from "./messages.js";

export interface Asker {
  job: ClaimedJob;
  signal: AbortSignal;
}

export interface Host {
  /** Seconds since 1970. */
  now(): number;
  note(job: ClaimedJob, note: Note): void;
  report(job: ClaimedJob, fields: Fields): Promise<ReportResult>;
  outcome(run: Asker, otherId: string): Promise<Outcome>;
  items(run: Asker, batchId: string): Promise<Item[]>;
  readFile(run: Asker, fileId: string): Promise<Buffer>;
  downloadFile(run: Asker, fileId: string, target: string): Promise<void>;
  uploadFile(run: Asker, source: files.FileSource, name: string): Promise<StoredFile>;
}

export function serverHost(api: Api, link: Link): Host {
  const asHolder = ({ job, signal }: Asker) => ({ query: held(job), signal });
  const asRelative = ({ job }: Asker) => ({ forJobId: job.jobId, lease: job.lease });
  return {
    now: () => Date.now() / 1000,
    note: (job, note) => link.note(job, note),
    report: (job, fields) => link.report(job, encode(job, fields)),
    outcome: (run, otherId) =>
      api.call("GET", path("workers", "jobs", otherId), { query: asRelative(run), signal: run.signal }),
    async items(run, batchId) {
      const items = [];
      const route = path("workers", "jobs", batchId, "items");
      for await (const item of api.pages<Item>(route, asRelative(run), run.signal)) items.push(item);
      return items;
    },
    readFile: (run, fileId) => files.read(api, fileId, asHolder(run)),
    downloadFile: (run, fileId, target) => files.download(api, fileId, target, asHolder(run)),
    uploadFile: (run, source, name) => files.upload(api, source, name, asHolder(run)),
  };
}
