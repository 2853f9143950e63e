// What the SDKs make of webhooks that are unusual or wrong. clients.test.mjs verifies one from a real server.
import assert from "node:assert/strict";
import { createHmac, randomBytes } from "node:crypto";
import { test } from "node:test";
import { clients } from "./support/languages.mjs";

const key = randomBytes(32);
const SECRET = `whsec_${key.toString("base64")}`;
const BODY = '{"type": "job.completed", "data": {"ref": "é🦀"}}';

function signed(body, ageSeconds = 0) {
  const sentAt = String(Math.floor(Date.now() / 1000) - ageSeconds);
  const signature = createHmac("sha256", key).update(`one.${sentAt}.`).update(body).digest("base64");
  return { "webhook-id": "one", "webhook-timestamp": sentAt, "webhook-signature": `v1,${signature}` };
}

const withHeader = (name, value) => ({ ...signed(BODY), [`webhook-${name}`]: value });

for (const name of ["Python's Client", "TypeScript's Client"]) {
  const verifier = (t) => clients[name](t, { token: "unused" }).verifyWebhook;

  test(`${name} takes a webhook as bytes, with headers in any case, and with several signatures`, async (t) => {
    const verify = verifier(t);
    const headers = signed(BODY, 200);
    const upperCase = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toUpperCase(), value]));
    const several = { ...headers, "webhook-signature": `junk v1,AAAA v2,é ${headers["webhook-signature"]}` };
    for (const request of [
      [Buffer.from(BODY), headers],
      [BODY, upperCase],
      [BODY, several],
    ]) {
      const { id, type, data } = await verify(...request, SECRET);
      assert.deepEqual([id, type, data], ["one", "job.completed", { ref: "é🦀" }]);
    }
  });

  test(`${name} says why it refuses a webhook`, async (t) => {
    const verify = verifier(t);
    const notUtf8 = Buffer.from([0xff, 0xfe, 0x80]);
    const refusals = [
      [`${BODY} `, signed(BODY), /signature does not match/],
      [notUtf8, signed(BODY), /signature does not match/],
      [BODY, withHeader("signature", "v1"), /signature does not match/],
      [BODY, withHeader("signature", "v1,\ud83d"), /signature does not match/],
      [BODY, withHeader("id", "\ud83d"), /signature does not match/],
      [BODY, {}, /no header 'webhook-id'/],
      [BODY, withHeader("signature", ""), /no header 'webhook-signature'/],
      [BODY, signed(BODY, 400), /timestamp/],
      [BODY, signed(BODY, -400), /timestamp/],
      [BODY, withHeader("timestamp", "NaN"), /timestamp/],
      [BODY, withHeader("timestamp", "9".repeat(5000)), /timestamp/],
      ...[notUtf8, "", "[]", "null", "{}"].map((body) => [body, signed(body), /not an event/]),
    ];
    for (const [body, headers, message] of refusals) {
      await assert.rejects(verify(body, headers, SECRET), { name: "InvalidWebhook", message });
    }
    await assert.rejects(verify(BODY, signed(BODY, 60), SECRET, { toleranceSeconds: 30 }), { message: /30 seconds/ });
  });

  test(`${name} tells its caller's mistakes from a bad webhook`, async (t) => {
    const verify = verifier(t);
    const mistakes = [
      [[JSON.parse(BODY), signed(BODY), SECRET], /has been parsed/],
      [[BODY, signed(BODY), "whsec_"], /secret is empty/],
      [[BODY, signed(BODY), "whsec_a"], /base64/],
      [[BODY, signed(BODY), SECRET, { toleranceSeconds: 301 }], /at most 300/],
    ];
    for (const [call, message] of mistakes) await assert.rejects(verify(...call), { name: /Error$/, message });
  });
}
