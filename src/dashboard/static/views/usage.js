// One calendar month of usage, in UTC.
/** @import { Page, Schemas } from "../types.js" */
import { h } from "../lib/dom.js";
import { bytes, count, DAY_MS, duration } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { barChart, legend } from "../ui/chart.js";
import { card, empty, figure, heading, linkButton } from "../ui/parts.js";
import { apiInReach, reachTabs, showsAll, workspaceName } from "../ui/reach.js";
import { table } from "../ui/table.js";

/** @typedef {Schemas["Subtotal"]} Subtotal */

const monthName = new Intl.DateTimeFormat(undefined, { month: "long", year: "numeric", timeZone: "UTC" });
const dayName = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const credits = new Intl.NumberFormat(undefined, {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 4,
  roundingPriority: "morePrecision",
});

/** @param {Date} date */
const dayOf = (date) => date.toISOString().slice(0, 10);

/** @param {Page} page */
export async function usageView(page) {
  const first = new Date(`${page.query.month ?? dayOf(new Date()).slice(0, 7)}-01T00:00:00Z`);
  if (Number.isNaN(first.getTime())) throw new Problem({ status: 404, detail: "A month is written like 2026-03." });
  /** @param {number} months */
  const shifted = (months) => new Date(Date.UTC(first.getUTCFullYear(), first.getUTCMonth() + months));
  /** @param {string} label @param {number} months */
  const step = (label, months) => linkButton(page.hrefWith({ month: dayOf(shifted(months)).slice(0, 7) }), label);
  /** @type {Schemas["Usage"]} */
  const usage = await apiInReach(page).get("usage", { from: dayOf(first), until: dayOf(shifted(1)) });

  return [
    heading(
      "Usage",
      `The jobs that ended in ${monthName.format(first)}, by UTC.`,
      reachTabs(page),
      step("Earlier", -1),
      shifted(1) < new Date() && step("Later", 1),
    ),
    h(
      "div",
      { class: "figures" },
      figure("Jobs", count(usage.ended), `${count(usage.completed)} completed`),
      figure("Credits", credits.format(usage.creditsCharged), "charged"),
      figure("Run time", duration(usage.runMs), "of all jobs together"),
      figure("Stored", bytes(usage.storedBytes), "right now"),
    ),
    dailyChart(usage.byDay, first, shifted(1)),
    breakdown("Type", usage.byType, (type) => type),
    showsAll(page) && breakdown("Workspace", usage.byWorkspace, (id) => workspaceName(page, id)),
  ];
}

/** @param {Subtotal[]} subtotals @param {Date} from @param {Date} until */
function dailyChart(subtotals, from, until) {
  const length = (until.getTime() - from.getTime()) / DAY_MS;
  const days = Array.from({ length }, (_, index) => new Date(from.getTime() + index * DAY_MS));
  const byDay = new Map(subtotals.map((subtotal) => [subtotal.key, subtotal]));
  const totals = days.map((day) => byDay.get(dayOf(day)));
  /** @param {string} name @param {string} tone @param {(day: Subtotal) => number} amount */
  const line = (name, tone, amount) => ({ name, tone, values: totals.map((day) => (day ? amount(day) : 0)) });
  const series = [
    line("completed", "accent", (day) => day.completed),
    line("failed", "bad", (day) => day.failures),
    line("cancelled", "idle", (day) => day.cancelled),
  ];
  const title = "Jobs by day";
  const chart = barChart({ title, labels: days.map((day) => dayName.format(day)), series });
  return h("div", { class: "charts" }, card(title, chart, legend(series)));
}

/** @param {string} noun @param {Subtotal[]} subtotals @param {(key: string) => string} nameOf */
function breakdown(noun, subtotals, nameOf) {
  return card(
    `By ${noun.toLowerCase()}`,
    table(
      subtotals.toSorted((a, b) => b.ended - a.ended),
      [
        [noun, ({ key }) => nameOf(key)],
        ["Jobs", ({ ended }) => count(ended), "number"],
        ["Failed", ({ failures }) => count(failures), "number optional"],
        [
          "Average run",
          ({ averageRunMs }) => (averageRunMs === null ? "–" : duration(averageRunMs)),
          "number optional",
        ],
        ["Credits", ({ creditsCharged }) => credits.format(creditsCharged), "number"],
      ],
      empty("No job ended in this month"),
    ),
  );
}
