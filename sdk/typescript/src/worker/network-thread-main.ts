// What the network thread runs. It claims jobs, and passes on what the handlers' thread has to report.
import { parentPort, workerData } from "node:worker_threads";
import { Api } from "../api.js";
import { ReportRefused } from "../errors.js";
import { log } from "../log.js";
import type { ReportResult } from "../models.js";
import { Claims } from "./claims.js";
import { failureReport } from "./failures.js";
import { relayedFetch } from "./fetch-relay.js";
import { Leases } from "./leases.js";
import { encode, type FromNetworkThread, type JobLease, type ThreadData, type ToNetworkThread } from "./messages.js";
import { Reporter } from "./reporter.js";

const { settings, relay }: ThreadData = workerData;
const api = new Api(settings.address, Infinity, relay && relayedFetch(relay));
const leases = new Leases(api, settings.leaseSeconds, (lease, reason) => post({ kind: "stop", lease, reason }));
const claims = new Claims(api, settings, leases, (json) => post({ kind: "jobs", json }));
const reporter = new Reporter(api, (reports, endings) => claims.carry(reports, endings));
const unposted: FromNetworkThread[] = [];

/** The results of one request go in one message, since each message costs both threads a call. */
function post(message: FromNetworkThread): void {
  if (unposted.push(message) === 1) queueMicrotask(() => parentPort?.postMessage(unposted.splice(0)));
}

function receive(message: ToNetworkThread): void {
  switch (message.kind) {
    case "progress":
      reporter.sendProgress(message.job, message.update);
      break;
    case "report":
      reporter.send(message.job, message.report, (result) => {
        // In this order, so that the handler is stopped before it can go on.
        leases.handleOutcome(message.job, result.outcome);
        post({ kind: "result", id: message.id, result });
      });
      break;
    case "finish":
      finish(message.job, message.report, true);
      break;
    case "drain":
      claims.drain();
  }
}

function finish(job: JobLease, report: string, mayFailInstead: boolean): void {
  function onResult({ outcome, error, code }: ReportResult): void {
    if (outcome === "invalid" && mayFailInstead) {
      const refusal = new ReportRefused(`The server refused the job's ending: ${error}`, code);
      finish(job, encode(job, failureReport(refusal)), false);
      return;
    }
    if (outcome !== "ok") log.warn(`The ending of job ${job.jobId} did not count: ${error ?? outcome}`);
    claims.freeSlot(job);
  }
  // A refused ending has had its slot filled already.
  reporter.send(job, report, onResult, mayFailInstead);
}

async function main(): Promise<void> {
  await claims.untilDrained((refusal) => {
    post({ kind: "refusal", status: refusal.status, problem: { ...refusal, detail: refusal.message } });
  });
  post({ kind: "drained" });
}

// What a thread prints may be lost when it ends.
log.warn = (...parts) => post({ kind: "warning", text: parts.join(" ") });
parentPort?.on("message", receive);
main();
