// Draws a view's operators as a tree, with the sources at the bottom.

import { bytes, count, svg } from "./dom.js";

/**
 * @typedef {object} Operator
 * @property {string} Name
 * @property {string} Detail
 * @property {Operator[] | null} Inputs
 * @property {number} Partitions
 * @property {number} Held
 * @property {number} Read
 * @property {number} Changes
 * @property {number} Memory
 * @property {number} Disk
 */

const width = 212, height = 78, across = 16, down = 30, letters = 29;
const squeezed = { textLength: 108, lengthAdjust: "spacingAndGlyphs" }; // a long text then fits in any font

/**
 * @param {Operator} root
 * @param {Operator | null | undefined} earlier The same operators some seconds ago.
 * @param {number} seconds
 */
export function drawGraph(root, earlier, seconds) {
  /** @type {Element[]} */
  const edges = [], boxes = /** @type {Element[]} */ ([]);
  let columns = 0, levels = 0;

  /**
   * Puts leaves side by side, and any other operator above the middle of its inputs.
   * @param {Operator} operator
   * @param {Operator | null | undefined} before
   * @param {number} level
   * @returns {{ x: number, rate: number }}
   */
  function place(operator, before, level) {
    const inputs = (operator.Inputs ?? []).map((input, i) => place(input, before?.Inputs?.[i], level + 1));
    const x = inputs.length > 0 ? (inputs[0].x + inputs[inputs.length - 1].x) / 2 : columns++ * (width + across);
    const y = level * (height + down);
    const rate = before && seconds > 0 ? Math.max(0, operator.Changes - before.Changes) / seconds : 0;
    levels = Math.max(levels, level + 1);
    for (const input of inputs) {
      const from = input.x + width / 2, to = x + width / 2, end = y + height, middle = end + down / 2;
      const d = `M${from} ${end + down} C${from} ${middle} ${to} ${middle} ${to} ${end}`;
      edges.push(svg("path", { d, class: rate > 0 && input.rate > 0 ? "edge busy" : "edge" }));
    }
    boxes.push(drawBox(operator, rate, x, y));
    return { x, rate };
  }

  place(root, earlier, 0);
  const w = columns * (width + across) - across + 2, h = levels * (height + down) - down + 2;
  return svg("svg", { viewBox: `-1 -1 ${w} ${h}`, width: w, height: h, role: "img", "aria-label": "The view's operators" }, ...edges, ...boxes);
}

/**
 * @param {Operator} operator
 * @param {number} rate
 * @param {number} x
 * @param {number} y
 */
function drawBox({ Name, Detail, Partitions, Held, Read, Changes, Memory, Disk }, rate, x, y) {
  const detail = [...Detail];
  const sizes = [Memory > 0 && bytes(Memory), Disk > 0 && `${bytes(Disk)} disk`].filter(Boolean).join(" + ");
  return svg("g", { transform: `translate(${x} ${y})`, class: rate > 0 ? "box busy" : "box" },
    svg("title", {}, `${Name} ${Detail}\n${Partitions} partitions open`),
    svg("rect", { width, height, rx: 8 }),
    svg("text", { x: 10, y: 19, class: "name" }, Name),
    svg("text", { x: width - 10, y: 19, class: "rate" }, rate > 0 ? `${count(rate)}/s` : ""),
    svg("text", { x: 10, y: 36, class: "detail" }, detail.length > letters ? detail.slice(0, letters - 1).join("") + "…" : Detail),
    svg("text", { x: 10, y: 53, class: "figures" }, `${count(Changes)} change${Changes === 1 ? "" : "s"}`),
    svg("text", { x: width - 10, y: 53, class: "figures end" }, Read > 0 ? `${count(Read)} read` : ""),
    svg("text", { x: 10, y: 69, class: "figures" }, Held > 0 ? `${count(Held)} held` : ""),
    svg("text", { x: width - 10, y: 69, class: "figures end", ...(sizes.length > 18 ? squeezed : {}) }, sizes));
}
