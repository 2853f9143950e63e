// JSON that keeps every digit, in browsers that can tell a number's source text.

/** @param {string} _key @param {unknown} value @param {{source?: string}} [context] */
function keepDigits(_key, value, context) {
  if (typeof value !== "number" || !context?.source || !JSON.rawJSON) return value;
  const survives = String(value) === context.source.replace(/\.0$/, "");
  return survives ? value : JSON.rawJSON(context.source);
}

/** @param {string} text */
export const parseJson = (text) => JSON.parse(text, keepDigits);

/** @param {unknown} value */
export const prettyJson = (value) => JSON.stringify(value, null, 2);

/** A value on one line, and a string without its quotes. @param {unknown} value */
export const plainText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
