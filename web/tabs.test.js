// Two clients in one process stand for two tabs. Chromium's tests have real ones.

import assert from "node:assert/strict";
import { test } from "node:test";

import { connect } from "../ivm/live/client/api.js";
import { oneView, setUp, until } from "./server.js";

test("a second tab gets a view that the first has only once the server has allowed it again", async (t) => {
  const { url, view, follow, accept } = await oneView(t);
  const { send } = await accept();
  await send(view, { 0: { rows: ["secret"] } });
  const other = connect(url).view("Board"), seen = [];
  follow(other, ({ rows }) => seen.push(...rows));
  assert.equal(String((await accept(204)).form), "stream=s&first=1&view=Board%3F&base.0=0&close=0");
  await send(view, { 0: { patch: [{ op: "add", path: "/1", value: "another" }] } });
  assert.equal((await send(other, { 1: { error: "sign in", status: 401 } })).status, "error");
  assert.deepEqual(seen, []);
});

test("tabs with other credentials have other connections", async (t) => {
  const { url, view, follow, accept } = await oneView(t, { headers: { "X-Key": "a" } });
  await (await accept()).send(view, { 0: { rows: ["a"] } });
  let key = "b";
  const second = connect(url, { headers: () => ({ "X-Key": key }) });
  follow(second.view("Board"));
  const own = await accept();
  assert.deepEqual([own.request.headers["x-key"], own.form.has("stream")], ["b", false]);
  await own.send(second.view("Board"), { 0: { rows: ["b"] } });

  key = "a";
  follow(second.view("Total"));
  const shared = await accept(204);
  assert.deepEqual([shared.request.headers["x-key"], shared.views], ["a", ["Board?", "Total?"]]);
  await until(() => own.response.closed);
});

test("a holder with no views of its own goes on for the others", async (t) => {
  const { url, live, follow, accept } = await setUp(t);
  const view = live.view("Board"), leaveHolder = follow(view);
  const { send, response } = await accept();
  await send(view, { 0: { rows: [] } });
  const other = connect(url).view("Total"), leave = follow(other);
  await accept(204);
  leaveHolder();
  assert.equal((await accept(204)).form.get("close"), "0");
  assert.deepEqual((await send(other, { 1: { rows: [1] } })).rows, [1]);
  leave();
  await until(() => response.closed);
});

test("a tab takes over at once from a holder that has left before hearing of it", async (t) => {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const { url, live, follow, accept } = await setUp(t);
  const holder = new BroadcastChannel(JSON.stringify(["freshet 1", `${url}/`, "same-origin", []]));
  t.after(() => holder.close());
  holder.onmessage = ({ data }) => {
    if (data.kind !== "ping") return;
    holder.postMessage({ kind: "hold", tab: "0", term: 1, members: [] });
    holder.postMessage({ kind: "bye", tab: "0" });
  };
  follow(live.view("Board"));
  assert.deepEqual((await accept()).views, ["Board?"]);
});
