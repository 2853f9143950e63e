/** @import { Child } from "../types.js" */
/** @import { Submission } from "./form.js" */
import { h } from "../lib/dom.js";
import { form } from "./form.js";
import { button, codeBlock, notice } from "./parts.js";

/**
 * @template {Node} Content
 * @param {string} title @param {(close: () => void) => Content} draw @returns {Content}
 */
function open(title, draw) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title));
  const content = dialog.appendChild(draw(() => dialog.close()));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return content;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.querySelector(".toast.bad")?.remove();
}

/**
 * A form that closes once it has been accepted.
 * @param {string} title @param {Child} fields @param {Submission} submission @returns {HTMLFormElement}
 */
export function ask(title, fields, submission) {
  /** @type {HTMLFormElement} */
  const node = open(title, (close) =>
    form(fields, {
      ...submission,
      beside: [submission.beside, button("Close", close)],
      async onSubmit(values) {
        await submission.onSubmit(values);
        close();
      },
    }),
  );
  node.addEventListener("input", () => guardDraft(node), { once: true });
  return node;
}

/** Once something has been typed, Escape no longer throws it away. @param {HTMLFormElement} node */
function guardDraft(node) {
  const hint = h("small", { role: "status" }, "To throw away what you have typed, choose Close.");
  /** @param {Event} event */
  const keep = (event) => {
    event.preventDefault();
    node.append(hint);
  };
  // A browser lets a page refuse `cancel` only once in a row.
  node.parentElement?.addEventListener("keydown", (event) => event.key === "Escape" && keep(event));
  node.parentElement?.addEventListener("cancel", keep);
}

/** For what cannot be undone. @param {string} action @param {string} consequence @param {() => unknown} onSubmit */
export function confirmFirst(action, consequence, onSubmit) {
  ask(`${action}?`, h("p", {}, consequence), { submit: action, look: "danger", onSubmit });
}

/** @param {string} title @param {Child[]} content */
export function tell(title, ...content) {
  open(title, (close) =>
    h("div", { class: "form" }, content, h("div", { class: "actions" }, button("Done", close, "primary"))),
  );
}

/** @param {string} title @param {string} secret */
export function revealOnce(title, secret) {
  tell(title, notice("warn", "Copy it now. It will not be shown again."), codeBlock(secret));
}
