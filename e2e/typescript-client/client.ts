// What a team's own front end would write. `api.d.ts` is generated from the OpenAPI document.
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

type Job = components["schemas"]["Job"];

/** Submits a job and follows its event stream to the end. */
export async function runJob(baseUrl: string, token: string, onChange: (job: Job) => void): Promise<Job> {
  const client = createClient<paths>({ baseUrl, headers: { authorization: `Bearer ${token}` } });

  const submitted = await client.POST("/v1/jobs", { body: { type: "greet", input: { name: "Ada" } } });
  if (submitted.error) throw new Error(submitted.error.detail);
  const { jobId } = submitted.data;

  const link = await client.POST("/v1/streams", { body: { jobId } });
  if (link.error) throw new Error(link.error.detail);
  const events = new EventSource(link.data.url);
  await new Promise<void>((resolve, reject) => {
    events.onerror = () => reject(new Error("The event stream broke."));
    events.addEventListener("job", (event) => {
      const job: Job = JSON.parse(event.data);
      onChange(job);
      if (job.terminal) resolve();
    });
  }).finally(() => events.close());

  const ended = await client.GET("/v1/jobs/{jobId}", { params: { path: { jobId } } });
  if (ended.error) throw new Error(ended.error.detail);
  return ended.data;
}

// @ts-expect-error The generated types know the statuses, so this must not compile.
export const unknownStatus: Job["status"] = "finished";
