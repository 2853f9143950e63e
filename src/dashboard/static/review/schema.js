// What a JSON Schema says about one place in a value. It need not be exact, since the server checks each edit.

const DEEPEST = 8;

/** @typedef {Record<string, any>} Schema */

/** The schema with all that it refers to or offers as a choice. @param {any} schema @param {any} root @returns {Schema[]} */
function variantsOf(schema, root, depth = 0) {
  if (typeof schema !== "object" || schema === null || depth > DEEPEST) return [];
  const steps = typeof schema.$ref === "string" && schema.$ref.startsWith("#") ? schema.$ref.split("/").slice(1) : null;
  const target = steps?.reduce((/** @type {any} */ part, /** @type {string} */ key) => part?.[key], root);
  const others = [target, schema.allOf, schema.anyOf, schema.oneOf].flat();
  return [schema, ...new Set(others.flatMap((other) => variantsOf(other, root, depth + 1)))];
}

/** The JSON types that a value may have at this path, apart from null. @param {unknown} root @param {(string | number)[]} path */
export function typesAt(root, path) {
  /** @param {Schema} schema @param {string | number} step */
  const inside = (schema, step) =>
    typeof step === "number"
      ? (schema.prefixItems?.[step] ?? schema.items)
      : (schema.properties?.[step] ?? schema.additionalProperties);
  const variants = path.reduce(
    (outer, step) => outer.flatMap((schema) => variantsOf(inside(schema, step), root)),
    variantsOf(root, root),
  );
  const types = variants.flatMap(
    (schema) =>
      schema.type ?? schema.enum?.map((/** @type {unknown} */ value) => (value === null ? "null" : typeof value)) ?? [],
  );
  return [...new Set(types.map((type) => (type === "integer" ? "number" : type)))].filter((type) => type !== "null");
}
