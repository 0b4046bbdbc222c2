// Shows the engine's figures, read once a second.

import { byId, bytes, count, fill, html, svg } from "./dom.js";
import { drawGraph } from "./graph.js";

/**
 * @typedef {object} Query
 * @property {string} SQL
 * @property {"incremental" | "rerun" | "failed"} Mode
 * @property {string} Reason
 * @property {string} Error
 * @property {import("./graph.js").Operator | null} Root
 * @property {string[] | null} Advice
 * @property {Record<"Pushes" | "Openings" | "Runs", { Count: number, Time: number }>} Times In nanoseconds.
 * @property {number} Open
 * @property {number} Subscribers
 * @property {number} Rows
 * @property {number} State
 * @property {number} Read
 * @property {number} Memory
 * @property {number} Disk
 * @property {{ Args: string[] | null, Subscribers: number, Rows: number }[]} Views
 */

/** @typedef {"Version" | "Updates" | "Rebuilds" | "Reruns" | "Held" | "Memory" | "MemoryBudget" | "Disk" | "Open" | "Subscribers" | "Unlisted"} Total */
/** @typedef {Record<Total, number> & { Queries: Query[], at: number }} Report */

/** @type {Report[]} The last few, oldest first. Rates are taken across them. */
let reports = [];
let chosen = "";

/** @param {Query} query */
const identify = (query) => query.SQL + query.Error;

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  if (!(nanoseconds > 0)) return "–";
  const power = nanoseconds < 1e6 ? 0 : nanoseconds < 1e9 ? 1 : 2;
  return `${count(nanoseconds / 1000 ** (power + 1))} ${["µs", "ms", "s"][power]}`;
}

/** @param {Query} query */
const totalTime = ({ Times }) => Times.Pushes.Time + Times.Openings.Time + Times.Runs.Time;

function render() {
  const earlier = reports[0], now = reports[reports.length - 1], seconds = (now.at - earlier.at) / 1000;
  const rate = (/** @type {Total} */ total) => (seconds > 0 ? Math.max(0, now[total] - earlier[total]) / seconds : 0);
  const totals = {
    Views: now.Open, Subscribers: now.Subscribers, "State held": now.Held, "Pushes/s": rate("Version"),
    "Updates/s": rate("Updates"), Rebuilds: now.Rebuilds, Reruns: now.Reruns,
  };
  const figures = [
    ...Object.entries(totals).map(([name, n]) => [name, count(n)]),
    ["Memory", bytes(now.Memory)], ["Budget", bytes(now.MemoryBudget)], ["On disk", bytes(now.Disk)],
  ];
  fill(byId("totals"), figures.map(([name, text]) => html("div", html("dt", name), html("dd", text))));

  const query = now.Queries.find((q) => identify(q) === chosen) ?? now.Queries.at(0);
  const longest = Math.max(1, ...now.Queries.map(totalTime));
  fill(byId("queries"), now.Queries.map((q) => listQuery(q, q === query, longest)));
  byId("note").textContent = !query ? "No views are open." : now.Unlisted > 0 ? `${count(now.Unlisted)} newer queries are not listed.` : "";
  byId("detail").hidden = !query;
  if (query) showQuery(query, earlier.Queries.find((q) => identify(q) === identify(query)), seconds);
}

/**
 * @param {Query} query
 * @param {boolean} current
 * @param {number} longest The greatest total time of any query.
 */
function listQuery(query, current, longest) {
  const mode = html("td", html(`span.badge.${query.Mode}`, query.Mode));
  if (query.Advice?.length) mode.append(html("span.badge.rerun", "index"));
  const figures = [query.Open, query.Subscribers, query.Rows, query.State, query.Read].map((n) => html("td", count(n)));
  const sizes = [query.Memory, query.Disk].map((n) => html("td", n > 0 ? bytes(n) : "–"));
  const share = svg("svg", { class: "share", "aria-hidden": "true" }, svg("rect", { width: `${(100 * totalTime(query)) / longest}%`, height: "100%" }));
  const row = html("tr", html("td.sql", html("button", query.SQL.slice(0, 300))), mode, ...figures, ...sizes,
    html("td", duration(totalTime(query)), share));
  row.ariaCurrent = String(current);
  return row;
}

/**
 * @param {Query} query
 * @param {Query | undefined} earlier
 * @param {number} seconds
 */
function showQuery(query, earlier, seconds) {
  const rerun = query.Mode === "rerun" ? `SQLite runs this query again after each change: ${query.Reason}` : query.Reason;
  const why = query.Error ? `This view has failed: ${query.Error}` : rerun;
  fill(byId("graph"), [query.Root ? drawGraph(query.Root, earlier?.Root, seconds) : html("p", why)]);
  const { Pushes, Openings, Runs: Reruns } = query.Times;
  fill(byId("spans"), Object.entries({ Pushes, Openings, Reruns }).map(([name, { Count, Time }]) =>
    html("tr", ...[name, count(Count), duration(Time / Count), duration(Time)].map((text) => html("td", text)))));
  fill(byId("sql"), [new Text(query.SQL)]);
  const advice = (query.Advice ?? []).map((statement) => html("pre.advice", `${statement};`));
  fill(byId("advice"), advice.length > 0 ? [html("h2", "Indexes that would help"), ...advice] : []);
  const views = query.Views.map((view) =>
    html("tr", html("td.sql", view.Args?.join(", ") ?? "none"), html("td", count(view.Subscribers)), html("td", count(view.Rows))));
  if (query.Open > views.length) views.push(html("tr", html("td", `and ${count(query.Open - views.length)} more`)));
  fill(byId("views"), views);
}

byId("queries").addEventListener("click", (event) => {
  const row = /** @type {Element} */ (event.target).closest("tr");
  if (!row) return;
  chosen = identify(reports[reports.length - 1].Queries[row.sectionRowIndex]);
  render();
  row.querySelector("button")?.focus();
});

/** Takes the queries and their arguments off the page, for a user who may no longer see them. */
function clear() {
  reports = [];
  for (const id of ["totals", "queries", "graph", "spans", "sql", "advice", "views"]) fill(byId(id), []);
  byId("note").textContent = "The server refuses to send its figures.";
  byId("detail").hidden = true;
}

async function poll() {
  let status = "live";
  try {
    // The page's own address may hold a password, which fetch refuses.
    const response = await fetch(new URL("stats.json", location.origin + location.pathname), { signal: AbortSignal.timeout(10_000) });
    if (response.status >= 500) throw new Error(response.statusText);
    // Middleware may answer with its login page.
    if (!response.ok || !response.headers.get("Content-Type")?.startsWith("application/json")) status = "refused";
    else reports = [...reports.slice(-4), { ...(await response.json()), at: performance.now() }];
  } catch {
    status = "reconnecting";
  }
  byId("status").textContent = byId("status").className = status;
  if (status === "live") render();
  if (status === "refused") clear();
}

for (;;) {
  if (!document.hidden) await poll();
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
