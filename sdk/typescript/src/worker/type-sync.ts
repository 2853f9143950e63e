// Brings the server's job types in line with a worker's.
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { path } from "../api.js";
import type { Client } from "../client.js";
import { jsonSchemaOf, nameOf } from "../definition.js";
import { NotFound } from "../errors.js";
import { log } from "../log.js";
import type { TypeSettings } from "../options.js";

/** Leaves the keys that the code does not name, which an operator may have set. */
export async function syncType(
  client: Client,
  name: string,
  settings: TypeSettings,
  input: StandardSchemaV1 | undefined,
): Promise<void> {
  const fields = {
    inputSchema: input && jsonSchemaOf(input),
    ...settings,
    childTypes: settings.childTypes?.map(nameOf),
  };
  if (input && fields.inputSchema === undefined) {
    log.warn(`The input schema of ${name} cannot write JSON Schema, so only the worker checks it. Add inputSchema.`);
  }
  const save = (method: string) => client.request<{ warnings: string[] }>(method, path("job-types", name), fields);
  const saved = await save("PATCH").catch((error) => {
    if (!(error instanceof NotFound)) throw error;
    return save("PUT");
  });
  for (const warning of saved.warnings) log.warn(warning);
}
