import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { setUp, until } from "./server.js";

const votes = (at, value) => ({ patch: [{ op: "replace", path: `/${at}/votes`, value }] });
const vote = (id) => ({ Board: (rows) => rows.map((row) => (row.id === id ? { ...row, votes: row.votes + 1 } : row)) });

/** A board of two issues, all that it has shown, and writes that the test answers. */
async function board(t) {
  const site = await setUp(t), view = site.live.view("Board"), clock = site.live.view("Clock"), seen = [];
  site.follow(view, ({ rows }) => seen.at(-1) === String(rows.map((row) => row.votes)) || seen.push(String(rows.map((row) => row.votes))));
  site.follow(clock);
  const stream = await site.accept();
  await stream.send(view, { 0: { rows: [{ id: 1, votes: 0 }, { id: 2, votes: 0 }] }, 1: { rows: [0] } });
  seen.length = 0;
  let time = 0;
  return {
    ...site, view, seen, stream,
    // The clock has no overlay, so it tells when the event has been taken in.
    send: (event) => stream.send(clock, { ...event, 1: { rows: [++time] } }),
    write(overlays) {
      let answer;
      const answered = new Promise((resolve) => (answer = resolve)), done = site.live.write(() => answered, overlays);
      return (response = new Response()) => (answer(response), done);
    },
  };
}

test("a write that the view shows before it is answered counts once", async (t) => {
  const { write, send, accept, seen } = await board(t);
  const answer = write(vote(1));
  assert.deepEqual(seen, ["1,0"]);
  await send({ 0: votes(0, 1) });
  await answer();
  assert.equal(String((await accept(204)).form), "stream=s&first=2&view=Board%3F&base.0=0&close=0");
  await send({ 2: { patch: [] } });
  await send({ 2: votes(0, 7) });
  assert.deepEqual(seen, ["1,0", "7,0"]);
});

test("a write that is answered first stays until the view has it", async (t) => {
  const { write, send, accept, seen } = await board(t);
  await write(vote(1))();
  await accept(204);
  await send({});
  await send({ 2: votes(0, 5) });
  assert.deepEqual(seen, ["1,0", "5,0"]);
});

test("an overlay goes even if the write has changed nothing", async (t) => {
  const { write, send, accept, seen } = await board(t);
  await write(vote(1))();
  await accept(204);
  await send({ 2: { patch: [] } });
  assert.deepEqual(seen, ["1,0", "0,0"]);
});

test("other rows stay live during a slow write", async (t) => {
  const { write, send, seen } = await board(t);
  write(vote(1));
  await send({ 0: votes(1, 3) });
  assert.deepEqual(seen, ["1,0", "1,3"]);
});

test("an added row shows once", async (t) => {
  const { write, send, accept, seen, view } = await board(t);
  const answer = write({ Board: (rows) => [...rows, { id: "new", votes: 9 }] });
  await send({ 0: { patch: [{ op: "add", path: "/2", value: { id: 3, votes: 9 } }] } });
  await answer();
  await accept(204);
  await send({ 2: { patch: [] } });
  assert.deepEqual(seen, ["0,0,9"]);
  assert.equal(view.getSnapshot().rows[2].id, 3);
});

test("a failed write goes alone, and gives its reason", async (t) => {
  const { write, send, accept, seen } = await board(t);
  const first = write(vote(1)), second = write(vote(2)), third = write(vote(1));
  await send({ 0: votes(0, 1) });
  await assert.rejects(first(new Response("too many votes\n", { status: 429 })), { message: "too many votes", status: 429 });
  await assert.rejects(second(Promise.reject(new TypeError("offline"))), TypeError);
  await third();
  await accept(204);
  await send({ 2: { patch: [] } });
  assert.deepEqual(seen, ["1,0", "1,1", "2,1", "1,1", "1,0"]);
});

test("an overlay outlasts a lost connection", async (t) => {
  const { write, accept, seen, stream, view } = await board(t);
  const answer = write(vote(1));
  stream.response.destroy();
  await until(() => view.getSnapshot().status === "reconnecting");
  await answer();
  await (await accept()).send(view, { 0: { rows: [{ id: 1, votes: 1 }, { id: 2, votes: 4 }] }, 1: { rows: [] } });
  assert.deepEqual(seen, ["1,0", "1,4"]);
});

test("a refusal takes the rows away at once, overlay and all", async (t) => {
  const { write, send, view } = await board(t);
  write({ Board: (rows) => [...rows, { id: 3 }] });
  await send({ 0: { error: "sign in", status: 401 } });
  assert.deepEqual(view.getSnapshot().rows, []);
});

test("a view that opens during a write waits for it", async (t) => {
  const { live, follow, write, send, accept } = await board(t);
  const answer = write(vote(1)), other = live.view("Board", { page: 2 }), seen = [];
  follow(other, ({ rows }) => seen.push(rows[0]?.votes));
  await accept(204);
  await send({ 2: { rows: [{ id: 1, votes: 1 }] } });
  await answer();
  await accept(204);
  await send({ 3: { patch: [] }, 4: { patch: [] } });
  assert.deepEqual(seen, [undefined, 1]);
});

test("writes are sent in order", async (t) => {
  const { live, write } = await board(t);
  const answer = write({}), order = [], second = live.write(async () => order.push("second"), {});
  await new Promise(setImmediate);
  order.push("first");
  await Promise.all([answer(), second]);
  assert.deepEqual(order, ["first", "second"]);
});

test("an added row shows once while another is being removed", async (t) => {
  const { write, send, seen } = await board(t);
  write({ Board: (rows) => [...rows, { id: "new", votes: 9 }] });
  write({ Board: (rows) => rows.filter((row) => row.id !== 1) });
  await send({ 0: { patch: [{ op: "add", path: "/2", value: { id: 3, votes: 9 } }] } });
  assert.deepEqual(seen, ["0,0,9", "0,9"]);
});

test("a slow write holds up no view that it does not overlay", async (t) => {
  const { write, send, accept, seen } = await board(t);
  const answer = write(vote(1));
  write({ Files: (rows) => rows });
  await answer();
  await accept(204);
  await send({ 2: votes(0, 5) });
  assert.deepEqual(seen, ["1,0", "5,0"]);
});

test("a new view may go from one that a write has asked for again in the same request", async (t) => {
  const { live, follow, write, send, accept } = await board(t);
  follow(live.view("Total"));
  await until(() => live.health.getSnapshot().status === "loading");
  await write(vote(1))();
  const longer = live.view("Board", { limit: 3 });
  follow(longer);
  await sleep(0);
  await accept(204);
  assert.equal(String((await accept(204)).form), "stream=s&first=3&view=Board%3F&base.0=0&view=Board%3Flimit%3D3&base.1=3&close=0");
  await send({ 2: { rows: [] }, 3: votes(0, 1), 4: votes(0, 1) });
  assert.deepEqual(longer.getSnapshot().rows.map((row) => row.votes), [1, 0]);
});
