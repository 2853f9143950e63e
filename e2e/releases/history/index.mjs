// What happens in a recorded database, in order. The tests in tests/it/upgrades find these things by their names.
//
// Every release has the workspaces `acme` and `globex`. Since release 2, `initech` has most of what is new, and
// `umbrella` has the work that the servers left unfinished.
import { auditedChanges, limitedTokens } from "./access.mjs";
import { PUT_OFF_DEADLINES, PUT_OFF_DEADLINES_SINCE_RELEASE_2 } from "./deadlines.mjs";
import { openDeliveries, openDeliveriesWithOptions } from "./deliveries.mjs";
import { holds } from "./holds.mjs";
import { keyedRequests, keyedRequestsWithStartOptions, keyedStatements } from "./idempotency.mjs";
import { attempts, endedBatches, endedJobs, openJobs } from "./jobs.mjs";
import { concurrencyKeys, dedupeKeys, rateLimits } from "./keys-and-rates.mjs";
import { links } from "./links.mjs";
import { filesAsObjects } from "./objects.mjs";
import { approvals, editsAndRevisions } from "./reviews.mjs";
import { schedules } from "./schedules.mjs";
import { addWorkspace, setUp } from "./set-up.mjs";
import { editedSpecs, pendingAnalysis, specs } from "./specs.mjs";
import { leaveUnfinishedWork, prepareUnfinishedWork } from "./unfinished-work.mjs";
import { dependencies, suspendedWorkflows } from "./workflows.mjs";

async function addedByRelease2(stage, site) {
  const initech = await addWorkspace(stage, "initech", { metadata: { customer: 17 } });
  await suspendedWorkflows(initech);
  await dependencies(initech);
  await concurrencyKeys(initech);
  await rateLimits(initech);
  await dedupeKeys(initech);
  await schedules(initech);
  await approvals(initech);
  await editsAndRevisions(initech);
  await attempts(initech);
  await limitedTokens(initech);
  await auditedChanges(initech);
  await links(initech);
  await editedSpecs(initech);
  await keyedRequestsWithStartOptions(stage);
  await keyedStatements(stage, site.sql);
  await prepareUnfinishedWork(await addWorkspace(stage, "umbrella"));
}

export async function playHistory(stage, site, release) {
  const sinceRelease2 = release.number >= 2;

  const first = await site.serve({ dataWorkers: 2 });
  const grant = ["--subject", "root", "--scopes", "admin,write,release,work", "--all-workspaces", "--expires", "100y"];
  stage.tokens.root = await site.command("token", "create", ...grant);
  await setUp(stage);
  await endedJobs(stage);
  await endedBatches(stage);
  await holds(stage);
  await specs(stage);
  await openJobs(stage);
  await keyedRequests(stage);
  if (sinceRelease2) await addedByRelease2(stage, site);
  await openDeliveries(stage);
  if (sinceRelease2) await openDeliveriesWithOptions(stage.as("initech"));
  await first.stop("SIGKILL");
  await site.adjust(PUT_OFF_DEADLINES);

  const second = await site.serve({ dataWorkers: 0, withObjectStore: sinceRelease2 });
  await pendingAnalysis(stage);
  if (sinceRelease2) await filesAsObjects(stage.as("initech"));
  await second.stop();

  if (sinceRelease2) {
    await site.adjust(PUT_OFF_DEADLINES_SINCE_RELEASE_2);
    await leaveUnfinishedWork(stage, site.sql);
  }
  // With no server running, nobody checks its input.
  stage.jobs.unchecked = await site.sql(`select jobdock.submit('acme', 'report', '{"month": "2030-02"}')`);
}
