import { connect, renderList } from "/live/client.js";

/** @typedef {"open" | "active" | "done"} Status */
/** @typedef {{ id: string, title: string, status: Status, votes: number }} Card */
/**
 * @typedef {object} Queries
 * @property {{ params: { search: string, status: Status, limit: number }, row: Card }} Column
 * @property {{ params: { search: string }, row: { owner: string } & Record<Status, number> }} Totals
 */

/** @type {import("/live/client.js").TypedClient<Queries>} */
const live = connect("/live/");
/** @type {Status[]} */
const statuses = ["open", "active", "done"];
const pageSize = 50;

/** @type {(selector: string, within?: ParentNode) => any} */
const find = (selector, within = document) => within.querySelector(selector);
const copy = (/** @type {string} */ selector) => document.importNode(find(selector, find("template").content), true);

/**
 * Shows a change at once and saves it. One that fails stays on screen with its reason, to be tried again.
 * @param {string} action
 * @param {Card | null} before
 * @param {Card | null} after
 */
async function save(action, before, after) {
  const { id, title, status } = /** @type {Card} */ (after ?? before);
  /** @type {(card: Card | null, status: Status, search: string) => card is Card} */
  const shows = (card, status, search) => card?.status === status && card.title.toLowerCase().includes(search.toLowerCase());
  try {
    await live.write(() => fetch(`cards/${id}/${action}`, { method: "POST", body: new URLSearchParams({ title, status }) }), {
      Column: (rows, { status, search }) => [...rows.filter((row) => row.id !== id), ...(shows(after, status, search) ? [after] : [])]
        .sort((a, b) => b.votes - a.votes || (a.id < b.id ? 1 : -1)),
      Totals: (rows, { search }) => rows.map((row) => statuses.reduce((totals, status) =>
        ({ ...totals, [status]: row[status] + +shows(after, status, search) - +shows(before, status, search) }), row)),
    });
    return true;
  } catch (/** @type {any} */ error) {
    tell("failure", error.status ? error.message : "The server cannot be reached.", title, "Try again", () => save(action, before, after));
    return false;
  }
}

/** @type {(kind: string, message: string, title: string, label: string, act: () => void) => HTMLElement} */
function tell(kind, message, title, label, act) {
  const note = Object.assign(copy("p"), { className: kind, onclick: (/** @type {any} */ { target }) => target.closest("button") && note.remove() });
  find("span", note).textContent = message;
  find("bdi", note).textContent = title;
  Object.assign(find(".act", note), { textContent: label, onclick: act });
  find("aside .undo")?.remove();
  return find("aside").appendChild(note);
}

/**
 * @param {HTMLElement} item
 * @param {Card} card
 */
function fill(item, card) {
  /** @type {(message: string, action: string, after: Card | null, undo: string) => void} */
  const undoably = (message, action, after, undo) => {
    save(action, card, after);
    find(".act", tell("undo", message, card.title, "Undo", () => save(undo, after, card))).focus();
  };
  const move = (/** @type {number} */ by) => undoably("Moved", "move", { ...card, status: statuses[statuses.indexOf(card.status) + by] }, "move");
  find("h3", item).textContent = card.title;
  find(".vote", item).textContent = `▲ ${card.votes}`;
  find(".vote", item).onclick = () => save("vote", card, { ...card, votes: card.votes + 1 });
  find(".back", item).onclick = () => move(-1);
  find(".on", item).onclick = () => move(1);
  find(".delete", item).onclick = () => undoably("Deleted", "delete", null, "restore");
}

const search = find("#search"), totals = live.movable("Totals", { search: "" });
search.addEventListener("input", () => totals.setParams({ search: search.value }));
let owner = "";
totals.subscribe(({ rows: [row] }) => {
  if (owner && row && row.owner !== owner) location.reload(); // the notes and drafts here are another user's
  owner = row?.owner ?? owner;
  find("#sign-out bdi").textContent = row?.owner;
  for (const status of statuses) find(`#${status} span`).textContent = row?.[status];
});

for (const status of statuses) {
  let limit = pageSize;
  const column = live.movable("Column", { search: "", status, limit }), end = find(`#${status} hr`);
  const show = (/** @type {number} */ rows) => column.setParams({ search: search.value, status, limit: (limit = rows) });
  renderList(find(`#${status} ul`), column, { key: (card) => card.id, create: () => copy("li"), update: fill });
  search.addEventListener("input", () => show(pageSize));
  const nearEnd = new IntersectionObserver((entries) => {
    if (entries.at(-1)?.isIntersecting && column.getSnapshot().rows.length >= limit) show(limit + pageSize);
  }, { root: end.parentNode, rootMargin: "400px" });
  column.subscribe(() => (nearEnd.unobserve(end), nearEnd.observe(end))); // the end may still be near
}

live.health.subscribe(({ status, error }) => {
  document.body.className = error?.status === 401 ? "signed-out" : status;
  find("#status").textContent = error?.message ?? status;
});

/** @type {Card | undefined} It may have been saved after all, so it keeps its id if it is sent again. */
let unsaved;
find("#add").onsubmit = async (/** @type {Event} */ event) => {
  event.preventDefault();
  const input = find("#add input"), title = input.value.trim(), id = `${Date.now()}-${crypto.randomUUID()}`;
  /** @type {Card} */
  const card = unsaved && unsaved.title === title ? unsaved : { id, title, status: "open", votes: 0 };
  input.value = "";
  unsaved = (await save("add", null, card)) ? undefined : card;
  if (unsaved) input.value ||= title;
};
