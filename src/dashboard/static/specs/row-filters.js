// Narrowing a spec's rows, by search and by filters.
/** @import { Page, Schemas, Spec } from "../types.js" */
/** @import { Filter } from "./row-query.js" */
import { h } from "../lib/dom.js";
import { Problem } from "../lib/http.js";
import { go } from "../lib/route.js";
import { ask } from "../ui/dialog.js";
import { field, fieldRow, input, select } from "../ui/form.js";
import { button, linkButton, toast } from "../ui/parts.js";
import { searchForm, searchInput } from "../ui/search.js";
import { countRows, filtersOf, hrefWithFilters } from "./row-query.js";

/** @type {Partial<Record<Schemas["Operator"], string>>} */
const TESTS = {
  eq: "is",
  ne: "is not",
  contains: "contains",
  lt: "is less than",
  le: "is at most",
  gt: "is more than",
  ge: "is at least",
  isNull: "is empty",
  notNull: "is not empty",
};

/** @param {Page} page @param {Spec} spec */
export function rowTools(page, spec) {
  const isIndexed = typeof spec.searchGeneration === "number";
  const words = searchInput(page, "q", "Search rows");
  const buildIndex = async () => {
    await page.api.send("POST", "jobs", { type: "data_index", input: { specId: page.id } });
    toast("Building the search index.");
  };
  return searchForm(
    page,
    () => ({ q: words.value.trim(), page: null }),
    (isIndexed || page.query.q) && words,
    button("Filter", () => askForFilter(page, spec)),
    page.can("write") && button(isIndexed ? "Rebuild index" : "Build search index", buildIndex),
  );
}

/** @param {Page} page @param {Spec} spec */
function askForFilter(page, spec) {
  const names = spec.columns.filter((column) => !column.drop).map((column) => column.name);
  ask(
    "Filter the rows",
    [
      fieldRow(field("Column", select("column", names)), field("Test", select("op", Object.entries(TESTS)))),
      field("Value", input("value"), "Write a date as 2030-01-31, and a number as 1234.5."),
    ],
    {
      submit: "Filter",
      async onSubmit(values) {
        const op = /** @type {Filter["op"]} */ (values.text("op"));
        const value = op === "isNull" || op === "notNull" ? undefined : (values.text("value") ?? "");
        const filter = { column: values.text("column") ?? "", op, value };
        await countRows(page, { where: [filter] }).catch(blameField);
        go(hrefWithFilters(page, [...filtersOf(page), filter]));
      },
    },
  );
}

/** @param {unknown} error */
function blameField(error) {
  if (!(error instanceof Problem)) throw error;
  const unplaced = (/** @type {string} */ text) => text.replace("where[0].", "");
  throw new Problem({ detail: unplaced(error.message), field: unplaced(error.field ?? "") });
}

/** Each takes its filter away. @param {Page} page */
export function filterChips(page) {
  const filters = filtersOf(page);
  /** @param {Filter} filter */
  const chip = (filter) => {
    const words = [filter.column, TESTS[filter.op], filter.value].join(" ").trim();
    const node = linkButton(
      hrefWithFilters(
        page,
        filters.filter((other) => other !== filter),
      ),
      `${words} ×`,
      "small",
    );
    node.ariaLabel = `Remove the filter ${words}`;
    return node;
  };
  return filters.length > 0 && h("div", { class: "actions" }, filters.map(chip));
}

/** @param {Spec} spec */
export function searchCoverage({ columns, searchColumns }) {
  if (!searchColumns) return "Rebuild the index to see which columns it covers, and to find words beside punctuation.";
  const others = columns.filter(({ name, drop }) => !drop && !searchColumns.includes(name)).map(({ name }) => name);
  return `Search covers ${searchColumns.join(", ")}.${others.length ? ` Use a filter for ${others.join(", ")}.` : ""}`;
}
