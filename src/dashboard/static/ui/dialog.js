/** @import { Child } from "../types.js" */
/** @import { Submission } from "./form.js" */
import { h } from "../lib/dom.js";
import { form } from "./form.js";
import { button, codeBlock, notice } from "./parts.js";

/** @param {string} title @param {(close: () => void) => Node} content */
function open(title, content) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title));
  dialog.append(content(() => dialog.close()));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** A form that closes once it has been accepted. @param {string} title @param {Child} fields @param {Submission} submission */
export function ask(title, fields, submission) {
  open(title, (close) =>
    form(fields, {
      ...submission,
      beside: button("Close", close),
      async onSubmit(values) {
        await submission.onSubmit(values);
        close();
      },
    }),
  );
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
