// Checks a webhook's signature, as Standard Webhooks defines it.
import { createHmac, timingSafeEqual } from "node:crypto";
import { InvalidWebhook } from "./errors.js";
import type { Event } from "./models.js";

/** Gives the event, or throws `InvalidWebhook`. `body` must be the request's body as it came, not parsed. */
export function verifyWebhook(
  body: string | Uint8Array,
  headers: Headers | Record<string, string | string[] | undefined>,
  secret: string,
  { toleranceSeconds = 300 }: { toleranceSeconds?: number } = {},
): Event {
  if (typeof body !== "string" && !(body instanceof Uint8Array)) {
    throw new TypeError("verifyWebhook needs the body as it came, as a string or as bytes. This one has been parsed.");
  }
  const entries = Symbol.iterator in headers ? [...(headers as Headers)] : Object.entries(headers);
  const header = (wanted: string): string => {
    const value = entries.find(([name]) => name.toLowerCase() === wanted)?.[1];
    if (value === undefined) throw new InvalidWebhook(`The request has no header '${wanted}'.`);
    return String(value);
  };
  const [id, sentAt, signatures] = [header("webhook-id"), header("webhook-timestamp"), header("webhook-signature")];

  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  if (key.length === 0) throw new TypeError("The webhook's secret is empty.");
  const expected = Buffer.from(
    `v1,${createHmac("sha256", key).update(`${id}.${sentAt}.`).update(body).digest("base64")}`,
  );
  // There are two while a secret is being rotated.
  const given = signatures.split(" ").map((signature) => Buffer.from(signature));
  if (!given.some((signature) => signature.length === expected.length && timingSafeEqual(signature, expected))) {
    throw new InvalidWebhook("The signature does not match the body and the secret.");
  }
  if (!(Math.abs(Date.now() / 1000 - Number(sentAt)) <= toleranceSeconds)) {
    throw new InvalidWebhook(`The timestamp is more than ${toleranceSeconds} seconds from now.`);
  }
  return { ...JSON.parse(Buffer.from(body).toString()), id };
}
