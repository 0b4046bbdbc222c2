// A stand-in for the handler, for the client's tests.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

import { connect } from "../ivm/live/client/api.js";

export async function until(condition) {
  for (const deadline = Date.now() + 60_000; !condition(); await sleep(2)) assert(Date.now() < deadline, `never: ${condition}`);
}

/** A server whose every answer the test writes, and a client of it. */
export async function setUp(t, options) {
  const waiting = [];
  const server = createServer((request, response) => waiting.push({ request, response })).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stops = [];
  t.after(async () => {
    for (const stop of stops) stop();
    await sleep(0); // the client stops its timer before the next test mocks that
    server.close();
    server.closeAllConnections();
  });
  const url = `http://127.0.0.1:${server.address().port}/live`;
  return {
    url,
    live: connect(url, options),
    waiting,
    follow(view, listener = () => {}) {
      stops.push(view.subscribe(listener));
      return stops.at(-1);
    },
    async accept(status = 200, type = "text/event-stream") {
      await until(() => waiting.length > 0);
      const { request, response } = waiting.shift();
      response.writeHead(status, { "Content-Type": type }).flushHeaders();
      const form = new URL(request.url, "http://127.0.0.1").searchParams, views = form.getAll("view");
      if (status === 204) response.end();
      else if (type === "text/event-stream") response.write(": stream s\n\n");
      /** Sends an event, and returns the view's next snapshot. */
      async function send(view, event) {
        const before = view.getSnapshot();
        response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
        await until(() => view.getSnapshot() !== before);
        return view.getSnapshot();
      }
      return { request, response, form, views, send };
    },
  };
}

export async function oneView(t, options) {
  const site = await setUp(t, options);
  const view = site.live.view("Board");
  site.follow(view);
  return { ...site, view };
}
