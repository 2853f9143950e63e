// Bars are drawn in a unit square that CSS stretches. Labels are HTML, so they keep their size at any width.
import { h, svg } from "../lib/dom.js";
import { count, shortCount } from "../lib/format.js";

/** @typedef {{name: string, tone: string, values: number[]}} Series */

const BAR_WIDTH = 0.72;

/** The least round number that is no smaller, and whose half is whole. @param {number} peak */
export function roundCeiling(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  const steps = [1, 2, 3, 4, 6, 8, 10].map((step) => step * magnitude);
  return steps.find((step) => step >= peak && step % 2 === 0) ?? peak;
}

/**
 * Without a `format` the values are counts, which only the axis rounds.
 * @param {{title: string, labels: string[], series: Series[], format?: (value: number) => string,
 *   ceiling?: (peak: number) => number}} chart
 */
export function barChart({ title, labels, series, format, ceiling = roundCeiling }) {
  const [exact, rounded] = [format ?? count, format ?? shortCount];
  const totals = labels.map((_, index) => series.reduce((sum, { values }) => sum + values[index], 0));
  const peak = Math.max(...totals);
  const top = ceiling(peak);

  const bars = labels.map((label, index) => {
    let y = 1;
    const stack = series.map(({ tone, values }) => {
      const height = values[index] / top;
      y -= height;
      return height > 0 && svg("rect", { class: tone, x: index + (1 - BAR_WIDTH) / 2, y, width: BAR_WIDTH, height });
    });
    const figures = series.map(({ name, values }) => `${name}: ${exact(values[index])}`);
    return svg(
      "g",
      {},
      svg("title", {}, [label, ...figures].join("\n")),
      svg("rect", { class: "lane", x: index, y: 0, width: 1, height: 1 }),
      stack,
    );
  });

  const summary = peak ? `highest at ${labels[totals.indexOf(peak)]}, with ${exact(peak)}` : "none in this period";
  const plot = { viewBox: `0 0 ${labels.length} 1`, preserveAspectRatio: "none", role: "img" };
  const ticks = [0, labels.length >> 1, labels.length - 1].map((index) => labels[index]);
  return h(
    "div",
    { class: "chart" },
    axis("y-axis", peak ? [top, top / 2, 0].map(rounded) : []),
    svg(
      "svg",
      { ...plot, "aria-label": `${title}: ${summary}` },
      [0, 0.5, 1].map((y) => svg("line", { x1: 0, x2: labels.length, y1: y, y2: y })),
      bars,
    ),
    !peak && h("p", { class: "nothing" }, "None in this period"),
    axis("x-axis", ticks),
  );
}

/** @param {string} name @param {string[]} ticks */
const axis = (name, ticks) =>
  h(
    "div",
    { class: name, "aria-hidden": "true" },
    ticks.map((tick) => h("span", {}, tick)),
  );

/** @param {Pick<Series, "name" | "tone">[]} series */
export const legend = (series) => series.map(({ name, tone }) => h("span", { class: `key ${tone}` }, name));
