// Builds elements from the pieces that the server has read Markdown into. No piece can make the page fetch anything.
/** @import { Child, Schemas } from "../types.js" */
/** @import { JobFile } from "../ui/files.js" */
import { h } from "../lib/dom.js";
import { localLink } from "../lib/http.js";
import { isPicture, picture } from "../ui/files.js";

/** @type {(keyof HTMLElementTagNameMap)[]} */
const PLAIN_TAGS = ["p", "ul", "ol", "li", "blockquote", "pre", "code", "tr", "td", "em", "strong", "s", "br", "mark"];
/** They have no shape, or turn text round. Joiners are left alone, since emoji and many scripts need them. */
const HIDDEN_CHARACTER = /([\p{Cc}\p{Bidi_Control}\u200b\u2060\ufeff\u{e0000}-\u{e007f}](?<![\t\r\n]))/u;
/** A browser is slow to lay out deeper trees. */
const DEEPEST = 40;

/** @typedef {{tag: string, target: string, children: Child[]}} Opened */

/** @param {string} text */
export const isInlinePicture = (text) => /^data:image\/(png|jpeg|gif|webp|avif);base64,[\w+/=]+$/.test(text);

/** Spells out each character that the reviewer could not see otherwise. @param {string} text */
export function withHiddenCharacters(text) {
  /** @param {string} character */
  const codeOf = (character) => `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(HIDDEN_CHARACTER).map((part, index) => (index % 2 ? h("kbd", {}, codeOf(part)) : part));
}

/** @param {Schemas["MarkdownPiece"][]} pieces @param {JobFile[]} files Those that its images may name. */
export function markdown(pieces, files) {
  /** @type {Opened[]} */
  const open = [{ tag: "div", target: "", children: [] }];
  for (const piece of pieces) {
    if (piece.open !== null) {
      open.push({ tag: piece.open, target: piece.target ?? "", children: [] });
      continue;
    }
    if (piece.text !== null) {
      open[open.length - 1].children.push(withHiddenCharacters(piece.text));
      continue;
    }
    const finished = element(/** @type {Opened} */ (open.pop()), files);
    open[open.length - 1].children.push(open.length > DEEPEST ? finished.textContent : finished);
  }
  return h("div", { class: "prose" }, open[0].children);
}

/** @param {Opened} opened @param {JobFile[]} files @returns {Node} */
function element({ tag, target, children }, files) {
  switch (tag) {
    case "a":
      return linkWithAddress(target, h("span", {}, children));
    case "img":
      return image(target, h("span", {}, children).textContent ?? "", files);
    case "table":
      return h("div", { class: "scroller" }, h("table", {}, children));
    // The page has the first two levels of heading for itself.
    case "h1":
      return h("h3", {}, children);
    default:
      return h(/^h\d$/.test(tag) ? "h4" : (PLAIN_TAGS.find((plain) => plain === tag) ?? "span"), {}, children);
  }
}

/** The reviewer approves the address too, so it is shown. @param {string} target @param {HTMLElement} label */
function linkWithAddress(target, label) {
  const address = label.textContent !== target && h("small", {}, withHiddenCharacters(` (${target})`));
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return h("span", {}, label, address);
  return h("span", {}, h("a", { href: target, target: "_blank", rel: "noopener noreferrer" }, label), address);
}

/** @param {string} target @param {string} alt @param {JobFile[]} files */
function image(target, alt, files) {
  const file = files.find((file) => isPicture(file) && [file.name, encodeURI(file.name)].includes(target));
  const withheld = h("span", { class: "withheld" }, withHiddenCharacters(`Image not shown: ${alt} (${target})`));
  if (!file && !isInlinePicture(target)) return withheld;
  return h("span", {}, picture(file ? localLink(file.downloadUrl) : target, alt, withheld), h("small", {}, alt));
}
