// The controls above a list that narrow it. Each changes the URL.
/** @import { Child, Page, Query } from "../types.js" */
import { h } from "../lib/dom.js";
import { go } from "../lib/route.js";
import { input } from "./form.js";

/** It begins with what the URL has under its name. @param {Page} page @param {string} name @param {string} label */
export const searchInput = (page, name, label, placeholder = label) =>
  input(name, { type: "search", placeholder, "aria-label": label, value: page.query[name] });

/** Enter applies it, and so does a choice from a list. @param {Page} page @param {() => Query} changes @param {Child[]} controls */
export function searchForm(page, changes, ...controls) {
  /** @param {Event} event */
  const apply = (event) => {
    event.preventDefault();
    go(page.hrefWith(changes()));
  };
  const form = h("form", { class: "actions", role: "search", onsubmit: apply }, controls);
  for (const list of form.querySelectorAll("select")) list.addEventListener("change", apply);
  return form;
}
