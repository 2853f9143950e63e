// Values that several topics use.

export const FAR_OFF = "2120-01-01T00:00:00Z";
/** In everything that a hold covers, so that a test can search answers for it. */
export const HELD = "for-approvers-only";
export const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));

/** A JSON number with these very digits. */
export const digits = JSON.rawJSON;
export const itemsOf = (...refs) => refs.map((ref) => ({ ref, input: { ref } }));
