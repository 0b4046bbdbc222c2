/** @import { Overlay, Params } from "./client.js" */
import { freeze, report } from "./rows.js";

/**
 * Returns rows with overlays over them. One that throws is left out.
 * @param {readonly any[]} rows
 * @param {Overlay[]} overlays
 * @param {Params} params
 */
export function overlaid(rows, overlays, params) {
  for (const overlay of overlays) {
    try {
      rows = freeze([...overlay(rows, params)]);
    } catch (error) {
      report(error);
    }
  }
  return rows;
}

/**
 * Reports whether newer rows can go under an overlay while its write is under way. They can unless they may
 * include the write already, which would then show twice.
 * @param {readonly any[]} old Rows from before the write.
 * @param {readonly any[]} newer
 * @param {(rows: readonly any[]) => readonly any[]} overlay
 */
export function unaffected(old, newer, overlay) {
  if (old === newer) return true;
  const before = new Set(old), after = new Set(newer);
  /** @type {[readonly any[], Set<any>][]} */
  const sides = [[old, after], [newer, before]];
  return sides.every(([rows, others]) => {
    const result = overlay(rows), kept = new Set(result);
    const touched = rows.filter((row) => !kept.has(row));
    if (result.length > rows.length && !newer.every((row) => before.has(row))) return false; // any new row may be the added one
    if (touched.length === 0 && result.length === rows.length) return result.every((row, i) => row === rows[i]);
    return touched.every((row) => others.has(row));
  });
}
