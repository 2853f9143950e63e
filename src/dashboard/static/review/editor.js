// Editing a JSON value in ordinary fields. What the reviewer does not touch keeps its exact value.
/** @import { Child } from "../types.js" */
import { fill, h } from "../lib/dom.js";
import { labelOf, sum } from "../lib/format.js";
import { Problem } from "../lib/http.js";
import { hasParts, isNumber, parseJson, plainText, prettyJson } from "../lib/json.js";
import { checkbox, field, fieldRow, input, jsonInput, select } from "../ui/form.js";
import { button, messageOf } from "../ui/parts.js";
import { isInlinePicture } from "./markdown.js";
import { typesAt } from "./schema.js";

const MOST_FIELDS = 150;
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;
const YES_OR_NO = /^\s*(yes|no|true|false)\s*$/i;
const NOT_ONLY_TEXT = /^\s*([-+]?[\d.,]+(e[+-]?\d+)?|yes|no|true|false|[[{].*)\s*$/i;
const TYPES = { string: "Text", number: "A number", boolean: "Yes or no", array: "A list", object: "A set of fields" };

/** @typedef {{fields: Child, read: () => unknown}} Editor */

/** @param {"result" | "input"} name @param {unknown} value Null if there is none yet. @param {unknown} schema @returns {Editor} */
export function valueEditor(name, value, schema) {
  const node = h("div", { class: "form" });
  /** @type {Editor} */
  let editor;
  /** @param {Editor} next @param {Child} [switcher] */
  function use(next, switcher) {
    editor = next;
    fill(node, next.fields, switcher);
  }
  const switchToJson = () => use(asJson(name, editor.read()));
  if (value === null || leavesIn(value) > MOST_FIELDS) use(asJson(name, value));
  else use(inFields(value, [name], schema), button("Edit as JSON, to add or remove parts", switchToJson, "quiet"));
  return { fields: node, read: () => editor.read() };
}

/** @param {unknown} value @returns {number} */
const leavesIn = (value) => (hasParts(value) ? sum(Object.values(value), leavesIn) : 1);

/** @param {string} name @param {unknown} value @returns {Editor} */
function asJson(name, value) {
  const control = jsonInput(name, value === null ? "" : prettyJson(value));
  function read() {
    try {
      return value === null && !control.value.trim() ? null : parseJson(control.value);
    } catch (error) {
      throw new Problem({ field: name, detail: `${name} is not valid JSON: ${messageOf(error)}` });
    }
  }
  return { fields: field(labelOf(name), control, "As JSON. Plain text goes between double quotes."), read };
}

/** @param {unknown} value @param {(string | number)[]} path @param {unknown} schema @returns {Editor} */
function inFields(value, path, schema) {
  if (!hasParts(value)) return oneField(value, path, schema);
  const isList = Array.isArray(value);
  const keys = Object.keys(value);
  const parts = keys.map((key, index) => inFields(value[key], [...path, isList ? index : key], schema));
  return {
    fields: parts.map((part) => part.fields),
    read() {
      const values = parts.map((part) => part.read());
      return isList ? values : Object.fromEntries(keys.map((key, index) => [key, values[index]]));
    },
  };
}

/** @param {unknown} value @param {(string | number)[]} path @param {unknown} schema @returns {Editor} */
function oneField(value, path, schema) {
  if (typeof value === "string" && isInlinePicture(value)) return { fields: null, read: () => value };
  // The name is the one that the server gives the field in a refusal.
  const name = path
    .reduce((name, step) => (typeof step === "number" ? `${name}[${step}]` : `${name}.${step}`))
    .toString();
  const steps = path.length > 1 ? path.slice(1) : path;
  const label = steps.map((step) => (typeof step === "number" ? step + 1 : labelOf(step))).join(" › ");

  if (typeof value === "boolean") {
    const box = checkbox(name, label, value);
    return { fields: box, read: () => box.querySelector("input")?.checked };
  }
  if (value === null) return emptyField(name, label, typesAt(schema, path.slice(1)));
  const control = typeof value === "string" ? textControl(name, value) : input(name, { value: plainText(value) });
  // A browser changes the line ends of what it is given.
  const atFirst = control.value;
  const read = () => (control.value === atFirst ? value : typedValue(control, isNumber(value) ? "number" : "string"));
  return { fields: field(label, control), read };
}

/**
 * A null has no type to follow. Unless the schema allows only one, the reviewer chooses.
 * @param {string} name @param {string} label @param {string[]} allowed @returns {Editor}
 */
function emptyField(name, label, allowed) {
  const control = input(name, { placeholder: "Empty" });
  const choices = Object.entries(TYPES).filter(([type]) => !allowed.length || allowed.includes(type));
  if (choices.length === 1) {
    const [[type, words]] = choices;
    return { fields: field(label, control, words), read: () => (control.value ? typedValue(control, type) : null) };
  }

  const chooser = select(`kind of ${name}`, [["", "Choose…"], ...choices]);
  function read() {
    if (!control.value) return null;
    const canOnlyBeText = !NOT_ONLY_TEXT.test(control.value) && choices.some(([type]) => type === "string");
    if (chooser.value || canOnlyBeText) return typedValue(control, chooser.value || "string");
    throw new Problem({ field: chooser.name, detail: `${name} was empty, so choose what kind of value it is.` });
  }
  return { fields: fieldRow(field(label, control), field("Kind of value", chooser)), read };
}

/** @param {HTMLInputElement | HTMLTextAreaElement} control @param {string} type */
function typedValue({ name, value }, type) {
  /** @param {string} rule */
  const refusal = (rule) => new Problem({ field: name, detail: `${name} must be ${rule}` });
  if (type === "string") return value;
  if (type === "boolean") {
    if (!YES_OR_NO.test(value)) throw refusal("yes or no.");
    return /yes|true/i.test(value);
  }
  if (type === "number" && !JSON_NUMBER.test(value.trim())) throw refusal("a number, written like 1250.5");
  try {
    return parseJson(value);
  } catch {
    throw refusal(`written as JSON, like ${type === "array" ? '["a", "b"]' : '{"a": 1}'}`);
  }
}

/** @param {string} name @param {string} text */
function textControl(name, text) {
  const lines = text.split(/\r\n|[\r\n]/).reduce((lines, line) => lines + Math.ceil((line.length + 1) / 50), 0);
  return lines > 1 ? h("textarea", { name, rows: Math.min(lines + 1, 14) }, text) : input(name, { value: text });
}
