// Calls a job's handler.
import { type JobDefinition, readInput } from "../definition.js";
import { Context } from "./context.js";
import type { Run } from "./run.js";

export async function callHandler(definition: JobDefinition, run: Run): Promise<unknown> {
  const input = await readInput(definition, run.job.input);
  const dependencies = run.job.dependencies ?? [];
  for (const [index, { truncated, jobId }] of dependencies.entries()) {
    if (truncated) dependencies[index] = await run.backend.outcome(run, jobId);
  }
  run.requireGoing();
  return await definition.handler(new Context(run), input);
}
