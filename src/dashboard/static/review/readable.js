// A JSON value as a person reads it: fields, lists, tables, Markdown and pictures.
/** @import { Child, Schemas } from "../types.js" */
/** @import { JobFile } from "../ui/files.js" */
import { h } from "../lib/dom.js";
import { count, labelOf } from "../lib/format.js";
import { hasParts, isNumber, plainText, prettyJson } from "../lib/json.js";
import { picture } from "../ui/files.js";
import { codeBlock, quickButton } from "../ui/parts.js";
import { isInlinePicture, markdown, withHiddenCharacters } from "./markdown.js";

const DEEPEST = 6;
const MOST_COLUMNS = 12;
const AT_ONCE = 200;

/**
 * @typedef {object} Place Where a value lies in the whole.
 * @property {string} pointer Its JSON Pointer.
 * @property {number} depth
 * @property {Record<string, Schemas["MarkdownPiece"][]>} texts The whole's Markdown, by pointer.
 * @property {JobFile[]} files
 */

/** @param {unknown} value @param {Partial<Pick<Place, "texts" | "files">>} extras */
export function readable(value, { texts = {}, files = [] } = {}) {
  const exact = h("details", {}, h("summary", {}, "Show as JSON"));
  exact.addEventListener("toggle", () => exact.append(codeBlock(prettyJson(value))), { once: true });
  return [h("div", { class: "readable" }, draw(value, { pointer: "", depth: 0, texts, files })), exact];
}

/** @param {Place} place @param {string | number} key @returns {Place} */
function inside(place, key) {
  const step = String(key).replaceAll("~", "~0").replaceAll("/", "~1");
  return { ...place, pointer: `${place.pointer}/${step}`, depth: place.depth + 1 };
}

/** @param {unknown} value @param {Place} place @returns {Child} */
function draw(value, place) {
  if (!hasParts(value)) return single(value, place);
  if (Object.keys(value).length === 0) return h("span", { class: "muted" }, "None");
  if (place.depth >= DEEPEST) return h("pre", {}, withHiddenCharacters(JSON.stringify(value)));
  if (!Array.isArray(value)) return fields(value, place);
  const columns = columnsOf(value);
  return columns ? rows(value, columns, place) : list(value, place);
}

/** @param {unknown} value @param {Place} place */
function single(value, { pointer, texts, files }) {
  if (value === null || value === "") return h("span", { class: "muted" }, "Empty");
  if (typeof value === "boolean") return value ? "Yes" : "No";
  const text = h("span", { class: "text", dir: "auto" }, withHiddenCharacters(plainText(value)));
  if (typeof value !== "string") return text;
  if (isInlinePicture(value)) return picture(value, "Picture", text);
  return Object.hasOwn(texts, pointer) ? markdown(texts[pointer], files) : text;
}

/** @param {Record<string, unknown>} object @param {Place} place */
function fields(object, place) {
  return inParts(h("dl", { class: "fields" }), Object.entries(object), ([key, value]) => {
    const isWide = hasParts(value) || plainText(value).length > 24 || plainText(value).includes("\n");
    return h(
      "div",
      { class: isWide && "wide" },
      h("dt", { title: key }, withHiddenCharacters(labelOf(key))),
      h("dd", {}, draw(value, inside(place, key))),
    );
  });
}

/** @param {unknown[]} items @param {Place} place */
function list(items, place) {
  const container = h(items.some(hasParts) ? "ol" : "ul");
  return inParts(container, items, (item, index) => h("li", {}, draw(item, inside(place, index))));
}

/** Null unless the items are records that fit a table. @param {unknown[]} items */
function columnsOf(items) {
  /** @param {unknown} item @returns {item is Record<string, unknown>} */
  const isFlatRecord = (item) => hasParts(item) && !Array.isArray(item) && !Object.values(item).some(hasParts);
  if (!items.every(isFlatRecord)) return null;
  const columns = [...new Set(items.flatMap(Object.keys))];
  return columns.length > 0 && columns.length <= MOST_COLUMNS ? columns : null;
}

/** @param {Record<string, unknown>[]} records @param {string[]} columns @param {Place} place */
function rows(records, columns, place) {
  const looks = columns.map((key) => records.some((record) => isNumber(record[key])) && "number");
  const headings = columns.map((key, at) =>
    h("th", { scope: "col", title: key, class: looks[at] }, withHiddenCharacters(labelOf(key))),
  );
  /** @param {Record<string, unknown>} record @param {number} index */
  const row = (record, index) =>
    h(
      "tr",
      {},
      columns.map((key, at) =>
        h(
          "td",
          { class: looks[at] },
          Object.hasOwn(record, key) && single(record[key], inside(inside(place, index), key)),
        ),
      ),
    );
  const [body, more] = inParts(h("tbody"), records, row);
  const table = h("table", {}, h("thead", {}, h("tr", {}, headings)), body);
  return [h("div", { class: "scroller", tabindex: 0 }, table), more];
}

/**
 * Fills `container` with the first items, and gives it with a button for the next ones.
 * @template Item @param {HTMLElement} container @param {Item[]} items @param {(item: Item, index: number) => Node} drawItem
 */
function inParts(container, items, drawItem) {
  const more = quickButton("", showMore, "small more");
  function showMore() {
    const shown = container.childElementCount;
    container.append(...items.slice(shown, shown + AT_ONCE).map((item, index) => drawItem(item, shown + index)));
    const left = items.length - container.childElementCount;
    more.textContent = `Show more (${count(left)} not shown)`;
    if (!left) more.remove();
  }
  showMore();
  return [container, items.length > AT_ONCE && more];
}
