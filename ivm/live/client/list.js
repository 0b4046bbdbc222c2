/** @import { Items, View } from "./client.js" */

/**
 * @template Row
 * @param {Element} parent
 * @param {View<Row>} view
 * @param {Items<Row>} items
 */
export function renderList(parent, view, { key, create, update }) {
  /** @type {Map<unknown, { element: Element, row: Row }>} */
  let shown = new Map();
  let pressed = false;

  function draw() {
    if (pressed) return;
    const old = shown;
    shown = new Map();
    for (const row of view.getSnapshot().rows) {
      const id = key(row), known = old.get(id), element = known?.element ?? create();
      if (!known || known.row !== row) update(element, row);
      shown.set(id, { element, row });
    }
    arrange(parent, [...shown.values()].map(({ element }) => element));
  }

  // A click is lost if its target moves between the press and the release.
  const listening = new AbortController(), options = { capture: true, signal: listening.signal };
  parent.addEventListener("pointerdown", () => (pressed = true), options);
  for (const event of ["pointerup", "pointercancel", "contextmenu"]) {
    addEventListener(event, () => pressed && setTimeout(() => ((pressed = false), listening.signal.aborted || draw())), options);
  }
  /** @type {EventTarget | undefined} */
  let clicked;
  parent.addEventListener("click", (event) => {
    const path = event.composedPath(), element = path[path.indexOf(parent) - 1];
    if (/** @type {MouseEvent} */ (event).detail <= 1) clicked = element;
    if (element === clicked) return;
    event.stopPropagation();
    event.preventDefault();
  }, options);
  const stop = view.subscribe(draw);
  return () => {
    listening.abort();
    stop();
  };
}

/**
 * Makes elements the children of a parent. Moving an element takes its focus away, so others move around the one that has it.
 * @param {Element} parent
 * @param {Element[]} elements
 */
function arrange(parent, elements) {
  const wanted = new Set(elements);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const element of elements) {
    if (element === next || (element.parentNode === parent && element.contains(document.activeElement))) next = element.nextElementSibling;
    else parent.insertBefore(element, next);
  }
}
