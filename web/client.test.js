import assert from "node:assert/strict";
import { test } from "node:test";
import { Window } from "happy-dom";
import { derived, get } from "svelte/store";

import { oneView, setUp, until } from "./server.js";

const issues = () => [1, 2, 3].map((id) => ({ id, tags: ["a"], comments: [{ id: 10 * id }, { id: 10 * id + 1 }] }));

test("a patch leaves old snapshots alone, and shares what it does not change", async (t) => {
  const { view, accept } = await oneView(t);
  assert.deepEqual(view.getSnapshot(), { rows: [], status: "loading", error: null });
  const { send } = await accept();
  const { rows: old } = await send(view, { 0: { rows: issues() } });
  const { rows } = await send(view, { 0: { patch: [
    { op: "move", from: "/2", path: "/0" },
    { op: "remove", path: "/2" },
    { op: "add", path: "/1/comments/0", value: { id: 9 } },
    { op: "replace", path: "/1/comments/2/id", value: 12 },
  ] } });
  assert.deepEqual(old, issues());
  assert.deepEqual(rows, [issues()[2], { id: 1, tags: ["a"], comments: [{ id: 9 }, { id: 10 }, { id: 12 }] }]);
  assert.equal(rows[0], old[2]);
  assert.equal(rows[1].tags, old[0].tags);
  assert.equal(rows[1].comments[1], old[0].comments[0]);
  assert.throws(() => (rows[1].comments[0].id = 0), TypeError);
});

test("rows keep their identity across a reconnect", async (t) => {
  const { view, accept } = await oneView(t);
  const first = await accept();
  const { rows: old } = await first.send(view, { 0: { rows: issues() } });
  first.response.destroy();
  const second = await accept();
  assert.deepEqual(view.getSnapshot(), { rows: old, status: "reconnecting", error: null });
  const changed = [issues()[2], { ...issues()[0], tags: ["b"] }, issues()[2]];
  const { rows } = await second.send(view, { 0: { rows: changed } });
  assert.deepEqual(rows, changed);
  assert.equal(rows[0], old[2]);
  assert.notEqual(rows[2], rows[0]);
  assert.equal(rows[1].comments, old[0].comments);
  second.response.end();
  assert.equal((await (await accept()).send(view, { 0: { rows: changed } })).rows, rows);
});

test("it outlasts answers that are no event stream", async (t) => {
  let attempts = 0;
  const { view, accept } = await oneView(t, { headers: async () => ({ Authorization: `Bearer ${++attempts}` }) });
  (await accept(502, "text/html")).response.end("Bad Gateway");
  const refusal = await accept(401, "application/json");
  assert.equal(view.getSnapshot().status, "loading");
  refusal.response.end(`{"error": "sign in", "status": 401}`);
  const login = await accept(200, "text/html");
  assert.deepEqual(view.getSnapshot(), { rows: [], status: "error", error: { message: "sign in", status: 401 } });
  login.response.end("<form>");
  const { request, send } = await accept();
  assert.equal(request.headers.authorization, "Bearer 4");
  assert.deepEqual(await send(view, { 0: { rows: [] } }), { rows: [], status: "live", error: null });
});

test("a refusal drops the rows, and a passing failure keeps them", async (t) => {
  const { view, accept } = await oneView(t);
  const { send, response } = await accept();
  for (const [status, kept] of [[500, 3], [429, 3], [401, 0], [403, 0], [404, 0]]) {
    await send(view, { 0: { rows: issues() } });
    assert.equal((await send(view, { 0: { error: "no", status } })).rows.length, kept, `status ${status}`);
  }
  await send(view, { 0: { rows: issues() } });
  response.end();
  (await accept(401, "application/json")).response.end(`{"error": "sign in"}`);
  await until(() => view.getSnapshot().status === "error");
  assert.deepEqual(view.getSnapshot().rows, []);
});

test("waits grow while every connection brings only a refusal", async (t) => {
  const waits = [], { setTimeout } = globalThis;
  // The factor tells the client's waits from the timers of fetch.
  const factor = 0.5 + 1 / 1024, want = [250, 500, 1000, 2000, 4000, 5000, 5000];
  t.mock.method(Math, "random", () => factor - 0.5);
  t.mock.method(globalThis, "setTimeout", (callback, wait) => {
    const backoff = want.includes(wait / factor);
    if (backoff) waits.push(wait / factor);
    return setTimeout(callback, backoff ? 0 : wait);
  });
  const { accept } = await oneView(t);
  for (let i = 0; i < 7; i++) (await accept()).response.end(`data: {"0":{"error":"no","status":403}}\n\n`);
  await accept();
  assert.deepEqual(waits, want);
});

test("it reconnects after silence, and after a patch that does not fit", async (t) => {
  const { view, accept } = await oneView(t);
  (await accept()).response.write(": heartbeat 1ms\n\n");
  const { send } = await accept();
  await send(view, { 0: { rows: [] } });
  assert.equal((await send(view, { 0: { patch: [{ op: "add", path: "/__proto__/x", value: 1 }] } })).status, "reconnecting");
  await accept();
  assert.equal([].x, undefined);
});

test("values arrive exactly, however the bytes are cut", async (t) => {
  const { view, accept } = await oneView(t);
  const { response, send } = await accept();
  const row = String.raw`{"max":9223372036854775807,"min":-9007199254740993,"safe":9007199254740991,"real":12345678901234567890.0,` +
    String.raw`"small":0.12345678901234567,"text":"水\" 9223372036854775807\\","inf":9e999,"__proto__":{"a/b~":1}}`;
  for (const byte of Buffer.from(`data: {"0":{"rows":[${row}]}}\n\n`)) await new Promise((done) => response.write(Buffer.of(byte), done));
  await until(() => view.getSnapshot().status === "live");
  const want = {
    max: 9223372036854775807n, min: -9007199254740993n, safe: 9007199254740991, real: 12345678901234567890,
    small: 0.12345678901234567, text: '水" 9223372036854775807\\', inf: Infinity, ["__proto__"]: { "a/b~": 1 },
  };
  assert.deepEqual(view.getSnapshot().rows, [want]);
  const { rows } = await send(view, { 0: { patch: [{ op: "replace", path: "/0/__proto__/a~1b~0", value: 2 }] } });
  assert.deepEqual(rows, [{ ...want, ["__proto__"]: { "a/b~": 2 } }]);
  assert.equal({}["a/b~"], undefined);
});

test("views share one connection, which follows their coming and going", async (t) => {
  const { live, follow, accept, waiting } = await setUp(t);
  const board = live.view("Board", { project: 7, q: "a&b", open: true, owner: null }), total = live.view("Total");
  assert.equal(live.view("Board", { owner: null, open: true, q: "a&b", project: 7n, tag: undefined }), board);
  assert.notEqual(live.view("Board", { project: "7", q: "a&b", open: true, owner: null }), board);
  const seen = [];
  const leaveBoard = follow(board, ({ rows }) => seen.push([rows.length, total.getSnapshot().rows[0]?.n]));
  follow(total)();
  const leaveTotal = follow(total);
  const first = await accept();
  assert.deepEqual(first.views, ["Board?open=1&project=7&q=a%26b", "Total?"]);
  await first.send(board, { 0: { rows: [{}] }, 1: { rows: [{ n: 1 }] } });
  assert.deepEqual(seen, [[0, undefined], [1, 1]], "a listener sees every view at one version");
  assert.equal((await first.send(board, { 0: { error: "failed", status: 500 } })).rows.length, 1);

  const before = total.getSnapshot(), left = Date.now();
  leaveBoard();
  assert.equal(String((await accept(409, "application/json")).form), "stream=s&first=2&close=0");
  const second = await accept();
  assert.deepEqual(second.views, ["Total?"]);
  assert(!first.response.closed || Date.now() - left >= 1000, "the server keeps the views that both have");
  second.response.write(`data: {"0":{"patch":[]}}\n\n`);
  await until(() => first.response.closed);
  assert.equal(total.getSnapshot(), before);
  leaveTotal();
  await until(() => second.response.closed);
  assert.equal(total.getSnapshot().status, "loading");
  assert.equal(waiting.length, 0);
});

test("a listener that throws stops no other", async (t) => {
  const { view, follow, accept } = await oneView(t);
  const logged = t.mock.method(console, "error", () => {}), seen = [];
  follow(view, ({ status }) => assert.equal(status, "loading"));
  follow(view, ({ status }) => seen.push(status));
  await (await accept()).send(view, { 0: { rows: [] } });
  assert.deepEqual(seen, ["loading", "live"]);
  assert.equal(logged.mock.callCount(), 1);
});

test("Svelte takes a view as a store", async (t) => {
  const { live, follow, accept } = await setUp(t);
  const view = live.view("Board"), lengths = [];
  assert.equal(get(view).status, "loading");
  follow(derived(view, ({ rows }) => rows.length), (n) => lengths.push(n));
  await (await accept()).send(view, { 0: { rows: issues() } });
  assert.deepEqual(lengths, [0, 3]);
});

test("React takes a view, and renders only the rows that change", async (t) => {
  globalThis.window = new Window();
  globalThis.document = window.document;
  globalThis.navigator ??= window.navigator;
  const { createElement: h, memo, useSyncExternalStore } = await import("react");
  const { createRoot } = await import("react-dom/client");
  const { live, accept } = await setUp(t);
  const rendered = [];
  const Row = memo(({ row }) => (rendered.push(row.id), h("li", null, row.tags[0])));
  function Board() {
    const view = live.view("Board", { project: 7 });
    const { rows } = useSyncExternalStore(view.subscribe, view.getSnapshot, view.getServerSnapshot);
    return rows.map((row) => h(Row, { key: row.id, row }));
  }
  const list = window.document.createElement("ul"), root = createRoot(list);
  root.render(h(Board));
  const { send, response } = await accept(), view = live.view("Board", { project: 7 });
  await send(view, { 0: { rows: issues() } });
  await until(() => list.textContent === "aaa");
  await send(view, { 0: { patch: [{ op: "replace", path: "/1/tags/0", value: "b" }] } });
  await until(() => list.textContent === "aba");
  root.unmount();
  await until(() => response.closed);
  assert.deepEqual(rendered, [1, 2, 3, 2]);
});

test("a view that has never loaded says so when the server stays out of reach", async (t) => {
  const { view, accept } = await oneView(t);
  for (let i = 0; i < 3; i++) (await accept()).response.destroy();
  await until(() => view.getSnapshot().status === "error");
  assert.equal(view.getSnapshot().error.status, 0);
  assert.equal((await (await accept()).send(view, { 0: { rows: [] } })).status, "live");
});

test("health is the worst of the views", async (t) => {
  const { live, view, follow, accept } = await oneView(t);
  const total = live.view("Total"), seen = [], leave = follow(total);
  follow(live.health, ({ status, error }) => seen.push(error?.message ?? status));
  const { send } = await accept();
  await send(view, { 0: { rows: [] }, 1: { rows: [] } });
  await send(total, { 1: { error: "failed", status: 500 } });
  leave();
  await until(() => seen.length === 4);
  assert.deepEqual(seen, ["loading", "live", "failed", "live"]);
});

test("a movable view keeps its rows until the difference has come", async (t) => {
  const { live, follow, accept } = await setUp(t);
  const list = live.movable("Board", { limit: 2 }), seen = [];
  follow(list, ({ rows, status }) => seen.push(`${rows.length} ${status}`));
  const { send } = await accept();
  const { rows: old } = await send(list, { 0: { rows: issues().slice(0, 2) } });
  list.setParams({ limit: 3 });
  assert.equal(String((await accept(204)).form), "stream=s&first=1&view=Board%3Flimit%3D3&base.0=0");
  const { rows } = await send(list, { 1: { patch: [{ op: "add", path: "/2", value: issues()[2] }] } });
  assert.deepEqual(rows, issues());
  assert.equal(rows[1], old[1]);
  assert.equal(String((await accept(204)).form), "stream=s&first=2&close=0");
  assert.deepEqual(seen, ["0 loading", "2 live", "2 loading", "3 live"]);
});

test("views that are too many for a URL are posted, where that is allowed", async (t) => {
  const { live, follow, accept } = await setUp(t);
  for (let project = 0; project < 300; project++) follow(live.view("Board", { project }));
  const posted = await accept(405, "text/plain");
  posted.response.end();
  assert.equal(posted.request.method, "POST");
  assert.equal((await accept()).views.length, 300);
});

test("a POST that meets a server's failure is not made a URL, which a proxy would refuse as too long", async (t) => {
  const { live, follow, accept } = await setUp(t);
  for (let project = 0; project < 300; project++) follow(live.view("Board", { project }));
  (await accept(502, "text/plain")).response.end();
  assert.equal((await accept()).request.method, "POST");
});

test("headers that are slow to come are waited for", async (t) => {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const calls = [], { accept } = await oneView(t, { headers: () => new Promise((resolve) => calls.push(resolve)) });
  await until(() => calls.length > 0);
  t.mock.timers.tick(5000);
  assert.equal(calls.length, 1);
  calls[0]({ "X-Key": "a" });
  assert.equal((await accept()).request.headers["x-key"], "a");
});

test("views that nobody follows keep no rows for whoever signs in next", async (t) => {
  const { live, follow, accept } = await setUp(t);
  const stores = [live.view("Mine"), live.movable("Board")], stops = stores.map((store) => follow(store));
  const { send, response } = await accept();
  await send(stores[1], { 0: { rows: ["secret"] }, 1: { rows: ["secret"] } });
  for (const stop of stops) stop();
  await until(() => response.closed);
  const seen = stores.flatMap((store) => store.getSnapshot().rows);
  for (const store of stores) follow(store, ({ rows }) => seen.push(...rows));
  assert.deepEqual(seen, []);
});
