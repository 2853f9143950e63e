const whole = new Intl.NumberFormat();
const short = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const DAY_MS = 86_400_000;

/** @type {[string, number][]} */
const SPANS = [
  ["d", DAY_MS],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1_000],
];
/** @type {[string, number][]} */
const SIZES = [
  ["GiB", 2 ** 30],
  ["MiB", 2 ** 20],
  ["KiB", 2 ** 10],
];

/** @param {number} amount @param {[string, number][]} units @param {string} smallest */
function inLargestUnit(amount, units, smallest) {
  const [unit, size] = units.find(([, size]) => amount >= size) ?? [smallest, 1];
  const scaled = amount / size;
  return `${Number(scaled.toFixed(scaled < 10 && size > 1 ? 1 : 0))} ${unit}`;
}

/** @template Item @param {Item[]} items @param {(item: Item) => number} amount */
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);

/** @param {number} amount */
export const count = (amount) => whole.format(amount);

/** @param {number} amount */
export const shortCount = (amount) => short.format(amount);

/** @param {number} ms */
export const duration = (ms) => inLargestUnit(ms, SPANS, "ms");

/** @param {number} size */
export const bytes = (size) => inLargestUnit(size, SIZES, "B");

/** @param {string} time */
export const dateTime = (time) => moment.format(new Date(time));

/** As the clocks of a time zone show it, with the zone's short name. @param {string} time @param {string} timeZone */
export function timeInZone(time, timeZone) {
  /** @type {Intl.DateTimeFormatOptions} */
  const parts = {
    weekday: "short",
    year: "numeric",
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  };
  try {
    return new Date(time).toLocaleString(undefined, { ...parts, timeZone, timeZoneName: "short" });
  } catch {
    // The server may know a zone that is newer than the browser.
    return timeInZone(time, "UTC");
  }
}

/** @param {string} time */
export const timeOfDay = (time) => clock.format(new Date(time));

/** @param {string} time */
export function relativeTime(time) {
  const elapsed = Date.now() - Date.parse(time);
  const span = SPANS.find(([, size]) => Math.abs(elapsed) >= size);
  if (!span || Math.abs(elapsed) < 10_000) return elapsed < -2_000 ? "in a moment" : "just now";
  const distance = `${Math.round(Math.abs(elapsed) / span[1])} ${span[0]}`;
  return elapsed > 0 ? `${distance} ago` : `in ${distance}`;
}

/** A UUIDv7 begins with its time, so its end tells neighbours apart. Most jobs' ids end in six zeros. @param {string} id */
export const shortId = (id) => id.slice(-12).replace(/0{6}$/, "");

/** @param {{ref?: string | null, step?: string | null, jobId: string}} job */
export const jobName = (job) => job.ref ?? job.step ?? shortId(job.jobId);

/** @param {number} amount @param {string} noun One whose plural ends in s. */
export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** A key as a person would write it: `dueDate` and `due_date` become "Due date". @param {string} key */
export function labelOf(key) {
  if (!/^[a-z][a-zA-Z0-9_]*$/.test(key)) return key;
  const words = key.replace(/([a-z0-9])([A-Z])/g, "$1 $2").replaceAll("_", " ");
  return words[0].toUpperCase() + words.slice(1).replace(/\b[A-Z](?![A-Z])/g, (initial) => initial.toLowerCase());
}
