// The demo's board: a view for each column, and one of their totals.

import { byId, html } from "./dom.js";
import { connect } from "/live/client.js";

/** @typedef {{ id: number, title: string, assignee: string | null, votes: number, comments: { author: string, body: string }[] }} Issue */

const live = connect("/live/");

/** @type {import("/live/client.js").View<{ status: string, issues: number }>} */
const totals = live.view("Totals");

/** @type {WeakMap<Issue, HTMLElement>} A row that has not changed is the same object, so it keeps its card. */
const cards = new WeakMap();

/** @param {Issue} issue */
function card(issue) {
  let element = cards.get(issue);
  if (!element) {
    element = html("article",
      html("h3", issue.title),
      html("p", `#${issue.id} ${issue.assignee ?? ""}`, html("span.votes", `▲ ${issue.votes}`)),
      ...issue.comments.map(({ author, body }) => html("p.comment", html("b", author), ` ${body}`)));
    element.animate({ borderColor: ["var(--accent)", "var(--line)"] }, 1200);
    cards.set(issue, element);
  }
  return element;
}

for (const status of ["open", "active", "done"]) {
  const total = html("span"), list = html("div");
  byId("board").append(html("section", html("h2", status, total), list));

  /** @type {import("/live/client.js").View<Issue>} */
  const column = live.view("Column", { status });
  column.subscribe(({ rows }) => list.replaceChildren(...rows.map(card)));
  totals.subscribe(({ rows }) => (total.textContent = ` ${rows.find((row) => row.status === status)?.issues ?? 0}`));
}

totals.subscribe(({ status }) => (byId("status").textContent = byId("status").className = status));
