// An active schedule, and a paused one whose last job is still open.

export async function schedules(stage) {
  await stage.define({ audit: {}, sweep: {} });
  const inputFileIds = [await stage.upload("template.txt", Buffer.from("Kept by a schedule."))];
  await stage.call("PUT", "/v1/schedules/yearly", {
    cron: "0 9 1 7 *",
    timeZone: "Europe/Paris",
    job: { type: "audit", input: { region: "north" }, inputFileIds, priority: 3, concurrencyKey: "books" },
  });

  await stage.call("PUT", "/v1/schedules/resting", {
    cron: "@daily",
    paused: true,
    catchUp: "none",
    job: { type: "sweep" },
  });
  stage.jobs.fromSchedule = (await stage.call("POST", "/v1/schedules/resting/run", {})).jobId;
}
