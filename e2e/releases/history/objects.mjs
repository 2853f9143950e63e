// Files whose bytes are in the object store. The earlier ones stay in PostgreSQL.
import { createSpec } from "./specs.mjs";
import { EVERY_BYTE } from "./values.mjs";

export async function filesAsObjects(stage) {
  await stage.define({ convert: {} });
  const inputFileIds = [await stage.upload("object-input.bin", EVERY_BYTE)];
  const claimed = await stage.start("withObjects", { type: "convert", inputFileIds });
  await stage.upload("object-output.bin", Buffer.from(EVERY_BYTE).reverse(), claimed);
  await stage.report(claimed, "complete");

  await createSpec(stage, "ofObject", {
    fileId: await stage.upload("object.csv", Buffer.from("part,count\nbolt,12\n")),
  });
}
