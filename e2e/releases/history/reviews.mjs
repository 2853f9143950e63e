// Approvals before a start, edits by a reviewer, and requests for changes.
import { issue } from "./set-up.mjs";
import { HELD } from "./values.mjs";

export async function approvals(stage) {
  await stage.define({ email: { requiresApproval: true } });
  for (const name of ["unapproved", "approvedWithEdit", "refused"]) {
    await stage.submit(name, { type: "email", input: { to: "everyone" } });
  }
  await stage.act("approvedWithEdit", "release", { input: { to: "team" }, note: "Fewer people." });
  await stage.act("refused", "reject", { reason: "Not today." });
}

export async function editsAndRevisions(stage) {
  await stage.define({ essay: { requiresRelease: true }, print: {} });
  await issue(stage.as("root"), "onlooker", "initech", ["read"]);

  const output = { result: { text: HELD }, steps: { draft: HELD }, logs: [HELD] };
  await stage.report(await stage.start("editedResult", { type: "essay" }), "complete", output);
  await stage.act("editedResult", "release", { result: { text: "Corrected." } });

  await stage.report(await stage.start("sentBack", { type: "essay" }), "complete", { result: { text: "Long." } });
  await stage.submit("afterSentBack", { type: "print", after: [stage.jobs.sentBack] });
  stage.jobs.revision = (await stage.act("sentBack", "request-changes", { note: "Shorter." })).jobId;
}
