// Signed links. A callback's is in workflows.mjs.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { secret } from "../../support/jobdock.mjs";
import { FAR_OFF, HELD } from "./values.mjs";

const linkKey = createHmac("sha256", secret).update("links").digest();
const signatureOf = (header, claims) => createHmac("sha256", linkKey).update(`${header}.${claims}`).digest("base64url");

/** No link lasts over 30 days. This gives its path with a later expiry, and all else as the release wrote it. */
function lasting(url) {
  return new URL(url).pathname.replace(/([\w-]+)\.([\w-]+)\.([\w-]+)/, (_, header, claims, signature) => {
    assert.equal(signatureOf(header, claims), signature, "the release signs its links in another way");
    const putOff = { ...JSON.parse(Buffer.from(claims, "base64url")), exp: Date.parse(FAR_OFF) / 1000 };
    const encoded = Buffer.from(JSON.stringify(putOff)).toString("base64url");
    return `${header}.${encoded}.${signatureOf(header, encoded)}`;
  });
}

export async function links(stage) {
  await stage.define({ brochure: {} });
  const { links, jobs } = stage;
  async function downloadLink(name, request, content) {
    const claimed = await stage.start(name, { type: "brochure", ...request });
    await stage.upload(`${name}.txt`, Buffer.from(content), claimed);
    await stage.report(claimed, "complete", { result: content });
    return lasting((await stage.expect(name, "completed")).outputFiles[0].downloadUrl);
  }
  links.download = await downloadLink("linked", {}, "For anyone with the link.");
  links.heldDownload = await downloadLink("heldAndLinked", { requiresRelease: true }, HELD);

  const make = async (maker, path, body = {}) => lasting((await maker.call("POST", path, body)).url);
  links.review = await make(stage, `/v1/jobs/${jobs.heldAndLinked}/review-links`, { subject: "ana@example.org" });
  links.progress = await make(stage, `/v1/jobs/${jobs.errand}/progress-links`);
  links.jobStream = await make(stage, "/v1/streams", { jobId: jobs.errand });
  links.limitedStream = await make(stage.as("agent"), "/v1/streams");
}
