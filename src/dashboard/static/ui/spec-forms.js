// The dialogs that change a spec or start a job on it. The spec is the page's.
/** @import { Page, Schemas, Spec } from "../types.js" */
import { go } from "../lib/route.js";
import { ask } from "./dialog.js";
import { checkbox, field, fieldRow, input, select } from "./form.js";

const COLUMN_TYPES = ["text", "bigint", "numeric", "boolean", "date", "timestamp", "timestamptz", "uuid", "jsonb"];
const TEXT_OPTIONS = ["format", "encoding", "delimiter", "sheet", "dateOrder", "decimalMark"];

/** An edit returns a spec to `draft`, so an analysis follows at once. @param {Page} page @param {object} changes */
async function revise(page, changes) {
  await page.api.send("PATCH", `specs/${page.id}`, changes);
  await page.api.send("POST", `specs/${page.id}/analyze`);
}

/** @param {Page} page @param {Spec} spec @param {string} [focus] The option to start at, such as `options.dateOrder`. */
export function editOptions(page, { options }, focus) {
  /** @param {keyof Spec["options"]} name @param {Parameters<typeof select>[1]} choices */
  const choice = (name, choices) => {
    const control = select(`options.${name}`, [["", "Detect"], ...choices], String(options[name]));
    control.autofocus = control.name === focus;
    return control;
  };
  /** @param {keyof Spec["options"]} name */
  const text = (name, attributes = {}) =>
    input(`options.${name}`, {
      value: String(options[name] ?? ""),
      placeholder: "Detect",
      autofocus: `options.${name}` === focus,
      ...attributes,
    });

  ask(
    "How to read the file",
    [
      fieldRow(
        field(
          "Date order",
          choice("dateOrder", [
            ["dmy", "Day first"],
            ["mdy", "Month first"],
            ["ymd", "Year first"],
          ]),
        ),
        field(
          "Decimal mark",
          choice("decimalMark", [
            [".", "Point: 1,234.5"],
            [",", "Comma: 1.234,5"],
          ]),
        ),
      ),
      fieldRow(
        field("Format", choice("format", ["csv", "jsonl", "json", "xlsx"])),
        field("Encoding", text("encoding")),
      ),
      fieldRow(
        field("Delimiter", text("delimiter"), "\\t for a tab."),
        field("Header row", text("headerRow", { type: "number", min: 0 }), "From 1, or 0 for none."),
      ),
      fieldRow(
        field("Sheet", text("sheet")),
        field("Words for no value", text("nullWords", { placeholder: "N/A, none" }), "Separated by commas."),
      ),
    ],
    {
      submit: "Save and analyze",
      onSubmit: (values) =>
        revise(page, {
          options: {
            ...Object.fromEntries(TEXT_OPTIONS.map((name) => [name, values.text(`options.${name}`) ?? null])),
            headerRow: values.number("options.headerRow") ?? null,
            nullWords:
              values
                .text("options.nullWords")
                ?.split(",")
                .map((word) => word.trim()) ?? null,
          },
        }),
    },
  );
}

/** @param {Page} page @param {Schemas["Column"]} column */
export function editColumn(page, { source, occurrence, name, type, mask, drop }) {
  ask(
    `Column ${source}`,
    [
      fieldRow(
        field("Name", input("name", { value: name, required: true })),
        field("Type", select("type", COLUMN_TYPES, type)),
      ),
      checkbox("mask", "Mask its letters and digits", mask),
      checkbox("drop", "Leave it out of the table", drop),
    ],
    {
      submit: "Save and analyze",
      onSubmit(values) {
        // A type that is sent back unchanged would stop analysis from inferring another.
        const retyped = values.text("type") === type ? undefined : values.text("type");
        const edit = {
          name: values.text("name"),
          type: retyped,
          mask: values.checked("mask"),
          drop: values.checked("drop"),
        };
        return revise(page, { columns: [{ source, occurrence, ...edit }] });
      },
    },
  );
}

/** @param {Page} page */
export function askToLoad(page) {
  ask(
    "Load a file",
    [
      field("File", input("file", { type: "file" }), "Leave empty to load the spec's own file again."),
      field(
        "Rows already loaded",
        select("mode", [
          ["append", "Keep them, and append"],
          ["replace", "Replace them"],
        ]),
      ),
      checkbox("skip", "Skip rows that do not fit, in place of failing"),
    ],
    {
      submit: "Load",
      async onSubmit(values) {
        const [file] = values.files("file");
        const fileId = file && (await page.api.upload(file));
        const onBadRow = values.checked("skip") ? "skip" : "fail";
        await page.api.send("POST", "jobs", {
          type: "data_load",
          input: { specId: page.id, fileId, mode: values.text("mode"), onBadRow },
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
        go(page.href(`jobs/${job.jobId}`));
      },
    },
  );
}
