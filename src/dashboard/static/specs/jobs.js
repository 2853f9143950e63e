// The dialogs that start a job on the page's spec.
/** @import { Page, Spec, SpecState } from "../types.js" */
/** @import { OptionName } from "./words.js" */

import { counted } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { ask, confirmFirst } from "../ui/dialog.js";
import { checkbox, field, input, select } from "../ui/form.js";
import { goOrTell } from "../ui/parts.js";
import { changedOptions, optionFields } from "./option-fields.js";
import { reworded } from "./words.js";

/** @typedef {{fileId?: string, mode?: string, onBadRow?: string, options?: Spec["options"]}} LoadInput */

/** @param {Page} page @param {SpecState} state @param {LoadInput} input */
export async function load(page, { spec, rowCount }, input) {
  // The key keeps a second click, or a second tab, from loading the file twice.
  const idempotencyKey =
    rowCount || input.fileId ? undefined : `load ${page.id} ${spec.version} ${spec.lastJobId} ${input.onBadRow}`;
  /** @param {"refuse" | "load"} onRepeat */
  const submit = (onRepeat) =>
    page.api.send("POST", "jobs", {
      type: "data_load",
      input: { specId: page.id, ...input, onRepeat },
      idempotencyKey,
    });
  const submitAnyway = () => submit("load").catch(reworded);
  if (rowCount && input.mode === "replace")
    return confirmFirst("Replace the rows", `The table loses its ${counted(rowCount, "row")}.`, submitAnyway);
  try {
    await submit(rowCount ? "refuse" : "load");
  } catch (error) {
    if (!(error instanceof Problem) || error.code !== "already_loaded") return reworded(error);
    confirmFirst(
      "Append it again",
      "The table has the rows of this file already, and would get them twice.",
      submitAnyway,
    );
  }
}

/**
 * @param {Page} page @param {SpecState} state
 * @param {LoadInput} [earlier] That of a load to try again.
 * @param {OptionName[]} names The options to ask for beside the encoding, which hold for this file alone.
 */
export function askToLoad(page, state, earlier, names = []) {
  /** @type {OptionName[]} */
  const asked = [...new Set(/** @type {const} */ (["encoding", ...names]))];
  const mode = select("mode", [
    ["", "Choose…"],
    ["append", "Keep them, and append"],
    ["replace", "Replace them"],
  ]);
  mode.required = true;
  ask(
    earlier ? "Load the file" : "Load a file",
    [
      !earlier && field("File", input("file", { type: "file" }), "Leave empty to load the spec's own file."),
      state.rowCount > 0 && field("Rows already loaded", mode),
      optionFields(asked, earlier?.options ?? {}),
      checkbox("skip", "Skip rows that do not fit, in place of failing", earlier?.onBadRow === "skip"),
    ],
    {
      submit: "Load",
      async onSubmit(values) {
        const [file] = values.files("file");
        const options = { ...earlier?.options, ...changedOptions(asked, earlier?.options ?? {}, values) };
        return load(page, state, {
          fileId: file ? await page.api.upload(file) : earlier?.fileId,
          mode: values.text("mode") ?? "append",
          onBadRow: values.checked("skip") ? "skip" : "fail",
          options: Object.keys(options).length ? options : undefined,
        });
      },
    },
  );
}

/** @param {Page} page */
export function askToExport(page) {
  ask(
    "Export the table",
    [
      field(
        "Format",
        select("format", [
          ["csv", "CSV"],
          ["jsonl", "JSON Lines"],
        ]),
      ),
      checkbox("maskPii", "Mask personal data"),
      checkbox("requiresRelease", "Hold the file until a person releases it"),
    ],
    {
      submit: "Export",
      async onSubmit(values) {
        const job = await page.api.send("POST", "jobs", {
          type: "data_export",
          input: { specId: page.id, format: values.text("format"), maskPii: values.checked("maskPii") },
          requiresRelease: values.checked("requiresRelease"),
        });
        goOrTell(page, `jobs/${job.jobId}`, "The export has begun.");
      },
    },
  );
}
