// Draws a view's rows, and shows which have come, changed or moved.

import { byId, fill, html } from "./dom.js";
import { source } from "./values.js";

/** @typedef {Record<string, any>} Row */

export const mostRows = 200;

/** @type {Map<Row, HTMLElement>} A row that has not changed is the same object, so it keeps its element. */
let shown = new Map();

const calm = matchMedia("(prefers-reduced-motion)");

/** @param {unknown} value */
const kind = (value) => (value === null ? "null" : typeof value === "object" ? "json" : typeof value === "string" ? "text" : "number");

/** @param {unknown} value */
const cell = (value) => html(`td.${kind(value)}`, (value === null ? "NULL" : typeof value === "object" ? source(value) : String(value)).slice(0, 500));

/** @param {Element} element */
const flash = (element) => element.animate({ backgroundColor: ["color-mix(in srgb, var(--accent) 30%, transparent)", "transparent"] }, 1500);

/** @param {readonly Row[]} all */
export function drawRows(all) {
  const rows = all.slice(0, mostRows), staying = new Set(rows), before = shown;
  const tops = new Map([...before.values()].map((element) => [element, element.offsetTop]));
  // A row that has changed is taken to be the one that has gone with the same first column, which is usually its key.
  const key = (/** @type {Row} */ row) => source(Object.values(row)[0]);
  const gone = new Map([...before].filter(([row]) => !staying.has(row)).map(([row, element]) => [key(row), element]));

  shown = new Map();
  for (const row of rows) {
    let element = before.get(row);
    if (!element) {
      element = gone.get(key(row)) ?? html("tr");
      gone.delete(key(row));
      const texts = [...element.children].map((old) => old.textContent), cells = Object.values(row).map(cell);
      element.replaceChildren(...cells);
      if (before.size > 0) cells.filter((made, i) => made.textContent !== texts[i]).forEach(flash);
    }
    shown.set(row, element);
  }
  const columns = Object.keys(rows[0] ?? {});
  fill(byId("columns"), columns.map((name) => html(rows.some((row) => kind(row[name]) === "number") ? "th.number" : "th", name)));
  byId("rows").replaceChildren(...shown.values());

  const moves = [...shown.values()].map((element) => ({ element, by: (tops.get(element) ?? element.offsetTop) - element.offsetTop }));
  for (const { element, by } of moves) {
    if (by !== 0 && !calm.matches) element.animate({ transform: [`translateY(${by}px)`, "none"] }, { duration: 300, easing: "ease-out" });
  }
}
