// Specs in each state, and their data jobs.
import assert from "node:assert/strict";

const ORDERS = `Order,City,Total,Placed,Paid,Email
9007199254740993,Lisbon,1.10,2030-01-31,yes,ana@example.org
2,Ōsaka,12345678901234567890123.450,2030-02-01,no,ken@example.org
3,"Paris, ""Left Bank""",,2030-02-02,yes,
`;

export async function createSpec(stage, name, request) {
  stage.specs[name] = (await stage.call("POST", "/v1/specs", { name, ...request })).specId;
}

export async function analyze(stage, name, status, wait = 50) {
  const spec = await stage.call("POST", `/v1/specs/${stage.specs[name]}/analyze`, { wait });
  assert.equal(spec.status, status, spec.error);
  return spec;
}

export async function specs(stage) {
  await createSpec(stage, "draft", { content: "day;amount\n03/04/2030;1,5\n", options: { dateOrder: "dmy" } });
  await createSpec(stage, "failed", { content: 'a,b\n1,"never closed\n' });
  await analyze(stage, "failed", "failed");

  const columns = [
    { source: "Order", name: "number" },
    { source: "Email", mask: true },
  ];
  await createSpec(stage, "ready", { fileId: await stage.upload("orders.csv", Buffer.from(ORDERS)), columns });
  const { specId, lastJobId } = await analyze(stage, "ready", "ready");
  stage.jobs.load = lastJobId;
  await stage.expect("load", "completed");
  await stage.submit("index", { type: "data_index", input: { specId, columns: ["city"] } });
  await stage.expect("index", "completed");
  await stage.submit("export", { type: "data_export", input: { specId, format: "csv" } });
  const [{ fileId }] = (await stage.expect("export", "completed")).outputFiles;
  stage.files["export.csv"] = { fileId, hex: (await stage.send("GET", `/v1/files/${fileId}`)).bytes.toString("hex") };
}

export async function pendingAnalysis(stage) {
  await createSpec(stage, "analysisPending", { content: "city,people\nLisbon,545000\nOsaka,2750000\n" });
  await analyze(stage, "analysisPending", "processing", 0);
}

/** Both are loaded and then edited. The rows of one have followed its edit, and those of the other have yet to. */
export async function editedSpecs(stage) {
  const content = "part,due,email\nbolt,03/04/2030,ana@example.org\n";
  async function loadAndEdit(name, edit) {
    const table = await stage.call("POST", "/v1/tables", { name, content, options: { dateOrder: "mdy" } });
    assert.equal(table.rowCount, 1);
    stage.specs[name] = table.specId;
    await stage.call("PATCH", `/v1/specs/${table.specId}`, edit);
  }
  const columns = [
    { source: "part", name: "item" },
    { source: "email", mask: true },
  ];
  await loadAndEdit("edited", { columns, options: { dateOrder: "dmy" } });
  await analyze(stage, "edited", "ready");
  await loadAndEdit("editPending", { columns });
}
