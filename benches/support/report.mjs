// Samples, and the Markdown made of them.
import { median } from "./measure.mjs";
import { options, wanted } from "./options.mjs";

/** @param {string} suite */
export function samplesOf(suite) {
  /** @type {Map<string, number[]>} */
  const samples = new Map();
  return {
    wants: (/** @type {string} */ measure) => wanted(suite, measure),
    /** @param {string} name @param {number} value */
    add(name, value) {
      console.error(`${suite}: ${name}: ${figure(value)}`);
      samples.set(name, [...(samples.get(name) ?? []), value]);
    },
    /** NaN for what was not measured. */
    median: (/** @type {string} */ name) => median(samples.get(name) ?? []),
  };
}

/** Another contender first in each round. @type {<T>(contenders: T[], round: number) => T[]} */
export const rotated = (contenders, round) =>
  contenders.map((_, place) => contenders[(round + place) % contenders.length]);

/** Every contender in each round. @type {<T>(contenders: T[]) => T[]} */
export const interleaved = (contenders) =>
  Array.from({ length: options.rounds }).flatMap((_, round) => rotated(contenders, round));

/** @param {number} value */
export const figure = (value, unit = "") =>
  Number.isFinite(value) ? value.toLocaleString("en", { maximumSignificantDigits: 3 }) + unit : "";

/** Leaves out the rows whose first figure was not measured. @param {string[]} header @param {string[][]} rows */
export function table(header, rows) {
  const line = (/** @type {string[]} */ cells) => `| ${header.map((_, n) => cells[n] ?? "").join(" | ")} |`;
  return [header, header.map(() => "---"), ...rows.filter((row) => row[1])].map(line).join("\n");
}

/**
 * A row that compares two measures of one suite.
 * @param {ReturnType<typeof samplesOf>} samples
 * @param {{ title: string, first: string, second: string, unit: string }} row
 */
export function comparison(samples, { title, first, second, unit }) {
  const [plain, compared] = [samples.median(first), samples.median(second)];
  return [title, figure(plain, unit), figure(compared, unit), figure(compared / plain, "×")];
}
