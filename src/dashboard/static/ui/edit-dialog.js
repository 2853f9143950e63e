// Editing something that others may change while the dialog is open.
/** @import { Child } from "../types.js" */
import { h } from "../lib/dom.js";
import { Problem } from "../lib/http.js";
import { ask } from "./dialog.js";
import { controlsOf, labelOfControl, Values } from "./form.js";

const LONGEST_QUOTE = 200;

/**
 * It reads the record again before it saves, and saves only the settings that the user has changed. One that was
 * emptied is saved as null. If someone else has changed the same field, the user is asked first.
 *
 * @template Stored
 * @param {string} title
 * @param {{load: () => Promise<Stored>, fields: (stored: Stored) => Child,
 *   read: (values: Values) => Record<string, unknown>,
 *   save: (changes: Record<string, unknown>, values: Values) => unknown}} editing
 */
export async function askToEdit(title, { load, fields, read, save }) {
  const stored = await load();
  let lastSeen = h("form", {}, fields(stored));

  async function onSubmit() {
    const current = h("form", {}, fields(await load()));
    const conflicts = merge(mine, lastSeen, current);
    lastSeen = current;
    if (conflicts.length) throw refusalOf(conflicts);

    const [values, theirs] = [new Values(mine), read(new Values(current))];
    const changes = Object.entries(read(values))
      .filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(theirs[name]))
      .map(([name, value]) => [name, value ?? null]);
    if (changes.length) await save(Object.fromEntries(changes), values);
  }
  const mine = ask(title, fields(stored), { submit: "Save", onSubmit });
  return mine;
}

/** @param {HTMLInputElement} control */
const isBox = (control) => control.type === "checkbox";

/** @param {HTMLInputElement} control */
const stateOf = (control) => (isBox(control) ? control.checked : control.value);

/** @param {HTMLFormElement} form */
const byKey = (form) =>
  new Map(controlsOf(form).map((control) => [`${control.name} ${isBox(control) && control.value}`, control]));

/**
 * Copies others' changes into the fields that the user has not touched. It gives the fields that both have changed.
 * @param {HTMLFormElement} mine @param {HTMLFormElement} lastSeen @param {HTMLFormElement} current
 */
function merge(mine, lastSeen, current) {
  const [before, now] = [byKey(lastSeen), byKey(current)];
  const conflicts = [];
  for (const [key, own] of byKey(mine)) {
    const [old, theirs] = [before.get(key), now.get(key)];
    if (!old || !theirs) continue;
    // A secret's field is always empty, and has what is known of it in `data-stored`.
    const hasChanged = stateOf(theirs) !== stateOf(old) || theirs.dataset.stored !== old.dataset.stored;
    if (!hasChanged || stateOf(own) === stateOf(theirs)) continue;
    if (stateOf(own) !== stateOf(old)) conflicts.push(theirs);
    else if (isBox(own)) own.checked = theirs.checked;
    else own.value = theirs.value;
  }
  return conflicts;
}

/** @param {HTMLInputElement[]} conflicts */
function refusalOf(conflicts) {
  const changes = conflicts.map((control) => {
    const value = control instanceof HTMLSelectElement ? control.selectedOptions[0].text : control.value;
    // JSON has quotes of its own.
    const quote = control.classList.contains("mono") ? value.replace(/\s+/g, " ") : JSON.stringify(value);
    const isQuotable = !isBox(control) && value && quote.length <= LONGEST_QUOTE;
    return `“${labelOfControl(control)}”${isQuotable ? ` to ${quote}` : ""}`;
  });
  const detail = `Someone else has changed ${changes.join(" and ")} meanwhile. Save again to replace that with yours.`;
  return new Problem({ field: conflicts[0].name, detail });
}
