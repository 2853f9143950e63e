/** @import { Child } from "../types.js" */
import { fill, h } from "../lib/dom.js";
import { Problem } from "../lib/http.js";
import { parseJson } from "../lib/json.js";
import { complain, isDoubleClick, messageOf } from "./parts.js";

/** What a form holds. A field left empty reads as `undefined`, which JSON leaves out. */
export class Values {
  #data;

  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.#data = new FormData(form);
  }

  /** @param {string} name */
  text(name) {
    return String(this.#data.get(name) ?? "") || undefined;
  }

  /** Without the spaces that pasting leaves around it. @param {string} name */
  name(name) {
    return this.text(name)?.trim() || undefined;
  }

  /** Names with commas or spaces between. @param {string} name */
  names(name) {
    return this.text(name)?.match(/[^\s,]+/g) ?? undefined;
  }

  /** @param {string} name */
  number(name) {
    const text = this.text(name);
    return text ? Number(text) : undefined;
  }

  /** @param {string} name */
  time(name) {
    const text = this.text(name);
    return text && new Date(text).toISOString();
  }

  /** @param {string} name */
  checked(name) {
    return this.#data.has(name);
  }

  /** @param {string} name */
  list(name) {
    return this.#data.getAll(name).map(String);
  }

  /** @param {string} name */
  files(name) {
    return /** @type {File[]} */ (this.#data.getAll(name)).filter((file) => file.name);
  }

  /** @param {string} name */
  json(name) {
    const text = this.text(name)?.trim();
    try {
      return text ? parseJson(text) : undefined;
    } catch (error) {
      throw new Problem({ field: name, detail: `${name} is not valid JSON: ${messageOf(error)}` });
    }
  }
}

/** @typedef {{submit: string, look?: string, beside?: Child, onSubmit: (values: Values) => unknown}} Submission */

/** Shows a refusal beside the field that it names. @param {Child} fields @param {Submission} submission */
export function form(fields, { submit, look = "primary", beside, onSubmit }) {
  const alert = h("div", { class: "notice bad", role: "alert" });
  const submitter = h("button", { class: `button ${look}` }, submit);
  submitter.addEventListener("click", (click) => isDoubleClick(click) && click.preventDefault());
  const actions = h("div", { class: "actions" }, submitter, beside);
  const node = h("form", { class: "form" }, fields, alert, actions);
  node.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    node.requestSubmit();
  });
  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (submitter.ariaDisabled) return;
    submitter.ariaDisabled = "true";
    actions.before(fill(alert));
    for (const control of node.elements) control.ariaInvalid = null;
    try {
      refuseBlanks(node);
      await onSubmit(new Values(node));
    } catch (error) {
      if (node.isConnected) showRefusal(node, alert, error);
      else complain(error);
    }
    submitter.ariaDisabled = null;
  });
  return node;
}

/** To a browser, spaces fill a required field. @param {HTMLFormElement} form */
function refuseBlanks(form) {
  const required = /** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll("[required]"));
  const blank = [...required].find((control) => !control.value.trim());
  if (blank) throw new Problem({ field: blank.name, detail: `${blank.name} must have more than spaces.` });
}

/** @param {HTMLFormElement} form */
export const controlsOf = (form) =>
  /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll(":is(input, select, textarea)[name]")]);

/** Boxes that share a name go by their group's legend. @param {HTMLInputElement} control */
export function labelOfControl(control) {
  const legend = control.hasAttribute("value") && control.closest("fieldset")?.querySelector("legend");
  const label = legend || control.closest("label") || control.closest(".field")?.querySelector("label");
  return label?.textContent ?? control.ariaLabel ?? control.name;
}

/** @param {HTMLFormElement} form @param {HTMLElement} alert @param {unknown} error */
function showRefusal(form, alert, error) {
  const controls = controlsOf(form);
  const control = error instanceof Problem && error.field ? controlFor(controls, error.field) : undefined;
  if (control) {
    control.closest("form > *")?.after(alert);
    control.ariaInvalid = "true";
    control.focus();
  }
  const labels = new Map(controls.map((each) => [each.name, labelOfControl(each)]));
  fill(alert, messageOf(error, labels)).scrollIntoView({ block: "nearest" });
}

/** @param {HTMLInputElement[]} controls @param {string} field Such as `input.pages[2]`. */
function controlFor(controls, field) {
  /** @param {string} name */
  const named = (name) => controls.find((control) => control.name === name);
  return named(field) ?? named(field.split(/[.[]/)[0]);
}

let fieldCount = 0;

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  control.id = `field-${++fieldCount}`;
  const hintId = `${control.id}-hint`;
  if (hint) control.setAttribute("aria-describedby", hintId);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: hintId }, hint),
  );
}

/** @param {Child[]} fields */
export const fieldRow = (...fields) => h("div", { class: "field-row" }, fields);

/** @param {string} name @param {import("../lib/dom.js").Attributes} attributes */
export const input = (name, attributes = {}) => h("input", { name, autocomplete: "off", ...attributes });

/** @param {string} name @param {string} text */
export const jsonInput = (name, text = "") =>
  h("textarea", { name, rows: 7, class: "mono", spellcheck: "false" }, text);

/** @param {string} name @param {(string | [value: string, label: string])[]} choices @param {string | null} [chosen] */
export function select(name, choices, chosen) {
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  return h(
    "select",
    { name },
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** @param {string} name @param {Child} label @param {boolean} [checked] @param {string} [value] */
export const checkbox = (name, label, checked, value) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", name, value, checked }), h("span", {}, label));

/** @param {string} legend @param {Child} boxes */
export const checkGroup = (legend, boxes) => h("fieldset", {}, h("legend", {}, legend), boxes);
