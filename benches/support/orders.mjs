// A CSV file of eight mixed columns, the same each time.
import { writeFile } from "node:fs/promises";

export const COLUMNS = {
  order_id: "bigint",
  customer: "text",
  city: "text",
  amount: "numeric",
  quantity: "bigint",
  paid: "boolean",
  due: "date",
  placed_at: "timestamptz",
};

const NAMES = ["Ada Lovelace", "Grace Hopper", '"Turing, Alan"', "Émilie du Châtelet", "Alonzo Church", "Kurt Gödel"];
const CITIES = ["Lisbon", "Nairobi", "São Paulo", "Osaka", "", "Toronto", "Kraków"];
const DAYS = Array.from({ length: 997 }, (_, n) => new Date(Date.UTC(2020, 0, 1 + n)).toISOString().slice(0, 10));
const SIXTY = Array.from({ length: 60 }, (_, n) => String(n).padStart(2, "0"));

/** @param {number} n */
function row(n) {
  const mixed = Math.imul(n, 0x9e3779b1) >>> 0;
  const amount = `${mixed % 99_991}.${SIXTY[mixed % 59]}`;
  const time = `${DAYS[n % 997]}T${SIXTY[mixed % 24]}:${SIXTY[mixed % 53]}:${SIXTY[n % 60]}Z`;
  return `${n},${NAMES[mixed % 6]},${CITIES[mixed % 7]},${amount},${mixed % 499},${mixed % 5 > 0},${DAYS[mixed % 997]},${time}\n`;
}

/** @param {number} rows */
function* chunks(rows) {
  yield `${Object.keys(COLUMNS).join(",")}\n`;
  for (let done = 0; done < rows; done += 10_000) {
    yield Array.from({ length: Math.min(10_000, rows - done) }, (_, n) => row(done + n + 1)).join("");
  }
}

/** @param {string} path @param {number} rows */
export const writeOrders = (path, rows) => writeFile(path, chunks(rows));
