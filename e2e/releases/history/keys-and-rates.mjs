// Jobs that wait in line for a key or a rate, and jobs that stand in for later submits.

export async function concurrencyKeys(stage) {
  await stage.define({ deploy: {} });
  const request = { type: "deploy", concurrencyKey: "shop" };
  stage.leases.keyHolder = await stage.start("keyHolder", request);
  await stage.submit("keyWaiter", request);
  await stage.submit("urgentKeyWaiter", { ...request, priority: 5 });
  await stage.expectWait("urgentKeyWaiter", "key");
}

/** Each limit is used up, and one job waits for it. */
export async function rateLimits(stage) {
  for (const by of ["type", "workspace", "key"]) {
    const request = { type: `rated_by_${by}`, rateKey: "north" };
    await stage.define({ [request.type]: { rateLimit: { limit: 1, perSeconds: 3600, by } } });
    await stage.report(await stage.start(`${request.type}:started`, request), "complete");
    await stage.submit(`${request.type}:waiting`, request);
    await stage.expectWait(`${request.type}:waiting`, "rate");
  }
}

export async function dedupeKeys(stage) {
  await stage.define({ reindex: {}, render: {} });
  const untilEnded = { key: "orders", until: "ended" };
  stage.leases.dedupedUntilEnded = await stage.start("dedupedUntilEnded", { type: "reindex", dedupe: untilEnded });
  await stage.submit("deduped", { type: "reindex", dedupe: { key: "products" } });
  await stage.submit("dedupedWithGate", {
    type: "reindex",
    dedupe: { key: "products" },
    requiresApproval: true,
    after: [stage.jobs.dedupedUntilEnded],
  });

  const dedupe = { key: "doc-7", debounceSeconds: 3600, maxWaitSeconds: 7200 };
  for (const version of [1, 2]) await stage.submit("debounced", { type: "render", input: { version }, dedupe });
}
