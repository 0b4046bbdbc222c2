// Lists a server's queries, and follows the one that the address names after its #, as in #Board?project=7.

import { connect } from "./client.js";
import { byId, html } from "./dom.js";
import { drawRows, mostRows } from "./rows.js";
import { source, valueOf } from "./values.js";

/** @typedef {{ Name: string, Optional: boolean, List: number }} Param */
/** @typedef {{ Name: string, Line: number, SQL: string, LeftOut: string, Params: Param[] | null }} Query */

const base = location.origin + location.pathname; // the page's own address may hold a password, which fetch refuses
const live = connect(base);

/** @type {{ File: string, Token: boolean, Inspect: boolean, Queries: Query[] }} */
const server = await fetch(`${base}queries.json`)
  .then((response) => (response.ok ? response.json() : Promise.reject(new Error(`status ${response.status}`))))
  .catch((error) => {
    byId("name").textContent = `The queries cannot be loaded: ${error.message}`;
    throw error;
  });

/** @param {Query} query */
const title = (query) => query.Name || `Line ${query.Line}`;

const links = new Map(server.Queries.map((query) => {
  const link = html("a", title(query), html("small", query.LeftOut || (query.Params ?? []).map(({ Name }) => Name).join(", ")));
  link.setAttribute("href", `#${encodeURIComponent(title(query))}`);
  byId(query.LeftOut ? "left" : "served").append(link);
  return [query, link];
}));

let unsubscribe = () => {};

function choose() {
  const [name, search] = location.hash.slice(1).split(/\?(.*)/), given = new URLSearchParams(search);
  const query = server.Queries.find((q) => encodeURIComponent(title(q)) === name) ?? /** @type {Query} */ (server.Queries.find((q) => !q.LeftOut));
  for (const [q, link] of links) link.ariaCurrent = String(q === query);
  document.title = `${title(query)} · Freshet`;
  byId("name").textContent = title(query);
  byId("sql").textContent = query.SQL;
  byId("reason").textContent = query.LeftOut && `This is left out: ${query.LeftOut}.`;
  byId("result").hidden = byId("paste").hidden = query.LeftOut !== "";
  unsubscribe();
  drawRows([]);

  const fields = (query.LeftOut ? [] : (query.Params ?? [])).map((param) => {
    const input = Object.assign(document.createElement("input"), {
      name: param.Name, value: given.get(param.Name) ?? "", placeholder: param.Optional ? "NULL" : param.List ? "[3,5]" : "",
      autocapitalize: "off", autocomplete: "off", spellcheck: false, dir: "auto", oninput: () => follow(query, fields),
    });
    return { param, input };
  });
  byId("params").replaceChildren(...fields.map(({ param, input }) => html("label", param.Name, param.Optional ? " (optional)" : "", input)));
  if (!query.LeftOut) follow(query, fields);
}

/**
 * @param {Query} query
 * @param {{ param: Param, input: HTMLInputElement }[]} fields
 */
function follow(query, fields) {
  const filled = fields.filter(({ input }) => input.value !== "");
  const missing = fields.filter(({ param, input }) => input.value === "" && !param.Optional).map(({ param }) => param.Name);
  const search = String(new URLSearchParams(filled.map(({ param, input }) => [param.Name, input.value])));
  const target = encodeURIComponent(query.Name) + (search && `?${search}`);
  const params = Object.fromEntries(filled.map(({ param, input }) => [param.Name, valueOf(input.value, param.List > 0)]));
  history.replaceState(null, "", Object.assign(new URL(document.URL), { hash: target }));
  showLines(target, [query.Name, ...(search ? [params] : [])].map(source).join(", "));

  byId("paste").hidden = missing.length > 0;
  unsubscribe();
  if (missing.length > 0) {
    show({ rows: [], status: "loading", error: null });
    byId("status").textContent = "";
    byId("note").textContent = `Fill in ${new Intl.ListFormat("en").format(missing)} to see the rows.`;
  } else {
    unsubscribe = live.view(query.Name, params).subscribe(show);
  }
}

/** @param {import("./client.js").Snapshot<import("./rows.js").Row>} snapshot */
function show({ rows, status, error }) {
  byId("status").textContent = byId("status").className = status;
  byId("error").textContent = error?.message ?? "";
  byId("count").textContent = rows.length > mostRows ? `the first ${mostRows} of ${rows.length.toLocaleString("en")}` : String(rows.length || "");
  byId("note").textContent = status === "live" && rows.length === 0 ? "There are none yet. They appear here as they are written." : "";
  drawRows(rows);
}

/**
 * @param {string} target
 * @param {string} view The arguments of live.view.
 */
function showLines(target, view) {
  const url = (base + target).replaceAll("'", "%27");
  byId("curl").textContent = `curl -N ${url.includes("[") ? "-g " : ""}${server.Token ? '-H "Authorization: Bearer $FRESHET_TOKEN" ' : ""}'${url}'`;
  byId("script").textContent = `import { connect } from ${source(`${base}client.js`)};

const live = connect(${source(base)}${server.Token ? ", {\n  headers: { Authorization: `Bearer ${token}` },\n}" : ""});
live.view(${view}).subscribe(({ rows }) => console.log(rows));`;
}

for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", async () => {
    const lines = byId(button.dataset.copies ?? "");
    getSelection()?.selectAllChildren(lines);
    if (!navigator.clipboard) return; // as over plain HTTP, where the selection must do
    await navigator.clipboard.writeText(lines.textContent ?? "");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

byId("file").textContent = server.File;
byId("inspect").hidden = !server.Inspect;
byId("others").hidden = !server.Queries.some((query) => query.LeftOut);
addEventListener("hashchange", choose);
choose();
