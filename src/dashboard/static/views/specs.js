/** @import { Listing, Page, Spec } from "../types.js" */
import { fill, h, region } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { badge, empty, goOrTell, heading, link, messageOf, time, titled } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";

/** @param {Page} page */
export async function specsView(page) {
  const list = region((/** @type {Listing<Spec>} */ { items, nextCursor }) => [
    table(
      items,
      [
        ["Spec", (spec) => titled(link(page.href(`specs/${spec.specId}`), spec.name), spec.table)],
        ["Status", (spec) => badge(spec.status)],
        ["Columns", (spec) => spec.columns.length, "number optional"],
        ["Warnings", (spec) => spec.warnings.length, "number optional"],
        ["Changed", (spec) => time(spec.updatedAt), "number"],
      ],
      empty("No specs yet", "A spec turns one kind of file into a table of its own."),
    ),
    pager(page, nextCursor),
  ]);
  const load = async () => list.show(await page.api.get("specs", { cursor: page.query.cursor }));
  await watch(page, load, { when: ({ specs }) => specs.size });
  return [
    heading("Specs", "From a file to a table that you can browse, search and query."),
    page.can("write") && dropZone(page),
    h("div", { class: "card" }, list.node),
  ];
}

/** @param {Page} page */
function dropZone(page) {
  const status = h(
    "span",
    { role: "status" },
    "CSV, JSON, JSON Lines or Excel. You see a preview before it is loaded.",
  );
  const picker = h("input", { type: "file", class: "unseen" });
  picker.addEventListener("change", () => start(picker.files?.[0]));

  /** @param {File | undefined} file */
  async function start(file) {
    if (!file || picker.disabled) return;
    picker.disabled = true;
    zone.classList.remove("refused");
    fill(status, `Uploading ${file.name} (${bytes(file.size)})…`);
    try {
      const name = file.name.replace(/(?<=.)\.[^.]*$/, "");
      const fileId = await page.api.upload(file);
      const { specId } = await page.api.send("POST", "specs", { name, fileId, autoLoad: false });
      await page.api.send("POST", `specs/${specId}/analyze`, { preview: true });
      goOrTell(page, `specs/${specId}`, `${file.name} is uploaded.`);
    } catch (error) {
      zone.classList.add("refused");
      fill(status, messageOf(error));
    }
    picker.disabled = false;
    picker.value = "";
  }

  /** @param {DragEvent} event */
  const onDrag = (event) => {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") start(event.dataTransfer?.files[0]);
  };
  const zone = h(
    "label",
    { class: "drop-zone", ondragover: onDrag, ondragleave: onDrag, ondrop: onDrag },
    picker,
    h("strong", {}, "Drop a file here, or choose one"),
    status,
  );
  return zone;
}
