import { connect } from "/live/client.js";

/** @typedef {{ id: number, title: string, votes: number }} Issue */

const live = connect("/live/");
const statuses = ["open", "active", "done"];

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
const find = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));

/**
 * Sends a change, and reports whether it was saved. This tab learns of it as the others do, from its views.
 * @param {string} action
 * @param {Record<string, string>} fields
 */
async function post(action, fields) {
  const response = await fetch(action, { method: "POST", body: new URLSearchParams(fields) }).catch(() => null);
  return (find("#problem").hidden = response?.ok ?? false);
}

/** @type {WeakMap<Issue, Node>} A row that has not changed is the same object, so it keeps its card. */
const cards = new WeakMap();

/**
 * @param {Issue} issue
 * @param {number} column
 */
function card(issue, column) {
  const known = cards.get(issue);
  if (known) return known;
  const item = document.importNode(find("li", document.getElementsByTagName("template")[0].content), true);
  const id = String(issue.id);
  find("h3", item).textContent = issue.title;
  find("small", item).textContent = `#${id}`;
  find(".vote", item).textContent = `▲ ${issue.votes}`;
  find(".vote", item).onclick = () => post("vote", { id });
  find(".back", item).onclick = () => post("move", { id, status: statuses[column - 1] });
  find(".on", item).onclick = () => post("move", { id, status: statuses[column + 1] });
  find(".delete", item).onclick = () => post("delete", { id });
  cards.set(issue, item);
  return item;
}

statuses.forEach((status, column) => {
  /** @type {import("/live/client.js").View<Issue>} */
  const issues = live.view("Column", { status });
  issues.subscribe(({ rows }) => find(`#${status} ul`).replaceChildren(...rows.map((issue) => card(issue, column))));
});

live.view("Totals").subscribe(({ rows, status }) => {
  find("#status").textContent = find("#status").className = status;
  for (const name of statuses) find(`#${name} span`).textContent = rows.find((row) => row.status === name)?.issues ?? 0;
});

find("form").onsubmit = async (event) => {
  event.preventDefault();
  const input = /** @type {HTMLInputElement} */ (find("input"));
  const title = input.value;
  if ((await post("add", { title })) && input.value === title) input.value = "";
};
