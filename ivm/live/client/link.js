/** @import { Address } from "./params.js" */
/** @import { News } from "./rows.js" */
/** @import { Want } from "./tabs.js" */
import { digest, failureOf, freeze, parse, patched } from "./rows.js";
import { lines, request } from "./wire.js";

/** @typedef {Want & { tab: string }} Ask */
/** @typedef {{ key: string, news: News, whole: News, asks: Ask[] }} Update News goes from the last update's rows. */

/**
 * @typedef {object} Held A view that some tab wants.
 * @property {Address} address
 * @property {readonly unknown[] | undefined} rows As of its last update.
 * @property {Set<Ask>} asks That have had no answer.
 * @property {Held} [like] A view that the server may send it as a difference from.
 * @property {Feed} [feed] The last that has been asked for.
 */

/**
 * @typedef {object} Feed A view as one stream has it.
 * @property {number} number
 * @property {Held} view
 * @property {readonly unknown[] | undefined} rows
 * @property {Feed} [base] Its first news goes from this one's rows.
 * @property {Ask[] | null} asks That its first news answers; null after that.
 * @property {boolean} closed
 */

/** @typedef {{ id: string, feeds: Map<number, Feed>, asked: number, busy: boolean, init: RequestInit, end: AbortController }} Stream */

const patience = 60_000; // ms for a request to be answered

/** Keeps views up to date on one stream. EventSource would not do: it gives up on any status but 200. */
export class Link {
  /** @type {Map<string, Held>} */
  #views = new Map();
  /** @type {Stream | undefined} */
  #stream;
  #failures = 0;
  /** @type {{ at: number, act: () => void, timer: ReturnType<typeof setTimeout> } | undefined} */
  #alarm;
  #url;
  #owner;

  /**
   * @param {string} url
   * @param {{ credentials: () => Promise<RequestInit>, update: (updates: Update[]) => void, lose: (why?: string) => void }} owner
   */
  constructor(url, owner) {
    this.#url = url;
    this.#owner = owner;
  }

  /**
   * @param {Want[]} wants Of all tabs.
   * @param {Ask[]} asks Those that are new. Each is answered from a request that is made after this call.
   */
  want(wants, asks = []) {
    const before = this.#views, keys = new Set(wants.map(({ address }) => address.key));
    this.#views = new Map([...before].filter(([key]) => keys.has(key)));
    for (const ask of asks) {
      const { address, like = "" } = ask;
      const view = this.#views.get(address.key) ?? { address, rows: undefined, asks: new Set(), like: before.get(like) };
      this.#views.set(address.key, view);
      view.asks.add(ask);
    }
    if (this.#views.size === 0) this.#hangUp();
    else if (this.#stream) this.#change(this.#stream);
    else if (asks.length > 0) this.#connect();
  }

  /** Does what is overdue, as it may be in a hidden tab. */
  catchUp() {
    if (this.#alarm && Date.now() >= this.#alarm.at) this.#alarm.act();
  }

  /**
   * @param {number} wait
   * @param {() => void} [act]
   */
  #setAlarm(wait, act) {
    clearTimeout(this.#alarm?.timer);
    this.#alarm = act && { at: Date.now() + wait, act, timer: setTimeout(act, wait) };
  }

  #hangUp() {
    this.#stream?.end.abort();
    this.#stream = undefined;
    this.#setAlarm(0);
  }

  /** Opens a stream in place of any that there is. */
  async #connect() {
    /** @type {Stream} */
    const stream = { id: "", feeds: new Map(), asked: 0, busy: true, init: {}, end: new AbortController() };
    // The old one stays for a moment, or the server would drop the views that both have and compute them again.
    const old = this.#stream;
    const grace = old && setTimeout(() => (old.end.abort(), this.#stream === stream && this.#owner.lose()), 1000);
    const takeOver = () => (clearTimeout(grace), old?.end.abort());
    this.#stream = stream;
    this.#setAlarm(patience, () => stream.end.abort());
    /** @type {Update[]} */
    let refusals = [];
    try {
      stream.init = await this.#owner.credentials();
      const response = await request(this.#url, await this.#opening(stream), { ...stream.init, signal: stream.end.signal });
      if (response.ok && response.body && response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
        await this.#read(stream, response.body, takeOver);
      } else if (response.status < 500) {
        const { message, status } = await failureOf(response);
        const refusal = { error: message, status };
        refusals = this.#stream === stream ? this.#apply(stream, Object.fromEntries([...stream.feeds.keys()].map((number) => [number, refusal]))) : [];
      }
    } catch {
      // Whatever went wrong, a new stream begins from rows that both sides are sure of.
    }
    takeOver();
    stream.end.abort();
    if (this.#stream !== stream) return;
    this.#stream = undefined;
    // The wait is partly random, so that a restarted server is not met by all of its clients at once.
    this.#setAlarm(Math.min(250 * 2 ** this.#failures++, 5000) * (0.5 + Math.random()), () => this.#connect());
    if (refusals.length > 0) this.#owner.update(refusals);
    else this.#owner.lose(this.#failures > 2 ? "the server cannot be reached, or does not allow this origin" : undefined);
  }

  /**
   * Returns the request for every view. Rows that are here already go by their digest, and so are not sent again.
   * @param {Stream} stream
   */
  async #opening(stream) {
    const form = new URLSearchParams();
    /** @type {Feed[]} */
    const resumed = [];
    const add = (/** @type {Held} */ view, /** @type {Feed | undefined} */ base) => {
      const feed = addFeed(stream, form, view, base);
      feed.rows = view.rows;
      if (view.rows) resumed.push(feed);
      return feed;
    };
    if (this.#stream !== stream) throw new Error("the stream is no longer wanted");
    for (const view of this.#views.values()) {
      const like = view.rows || !view.like?.rows ? undefined : view.like;
      if (like && !isOpen(stream, like.feed)) closeFeed(form, add(like, undefined));
      add(view, like?.feed);
    }
    await Promise.all(resumed.map(async ({ number, rows }) => form.set(`digest.${number}`, await digest(rows))));
    return form;
  }

  /**
   * Has the stream open the views that are asked for, and close those that have gone.
   * @param {Stream} stream
   */
  async #change(stream) {
    if (stream.busy || this.#stream !== stream) return;
    const form = new URLSearchParams({ stream: stream.id, first: String(stream.asked) });
    for (const view of this.#views.values()) {
      const asked = new Set(view.feed?.asks);
      if ([...view.asks].some((ask) => !asked.has(ask))) addFeed(stream, form, view, [view.feed, view.like?.feed].find((feed) => isOpen(stream, feed)));
    }
    for (const feed of stream.feeds.values()) {
      if (!feed.closed && this.#views.get(feed.view.address.key)?.feed !== feed) closeFeed(form, feed);
    }
    if (!form.has("view") && !form.has("close")) return;
    stream.busy = true;
    const timer = setTimeout(() => stream.end.abort(), patience);
    const response = await request(this.#url, form, { ...stream.init, signal: stream.end.signal }).catch(() => null);
    clearTimeout(timer);
    stream.busy = false;
    if (response?.status === 204) this.#change(stream);
    else if (this.#stream === stream && !stream.end.signal.aborted) this.#connect(); // another server has answered, or the credentials have changed
  }

  /**
   * @param {Stream} stream
   * @param {ReadableStream<Uint8Array>} body
   * @param {() => void} takeOver Called when the stream has delivered.
   */
  async #read(stream, body, takeOver) {
    let silence = patience, first = true;
    const alive = () => void (this.#stream === stream && this.#setAlarm(silence, () => stream.end.abort()));
    for await (const line of lines(body, alive)) {
      if (this.#stream !== stream) continue;
      if (line.startsWith(": stream ")) stream.id = line.slice(9);
      if (line.startsWith(": heartbeat ")) {
        silence = 2 * parseInt(line.slice(12)) + 1000;
        alive();
      }
      if (!line.startsWith("data: ")) continue;
      const updates = this.#apply(stream, freeze(parse(line.slice(6))));
      const errors = updates.filter(({ news }) => news.error !== undefined);
      if (errors.length === 0) this.#failures = 0;
      // The server has judged the credentials that the stream began with, and there may be newer ones.
      if (errors.some(({ news: { status = 500 }, asks }) => status < 500 && asks.length === 0) && !first) {
        setTimeout(() => this.#stream === stream && this.#connect(), 1000);
      }
      this.#owner.update(updates);
      if (!first) continue;
      first = stream.busy = false;
      takeOver();
      this.#change(stream);
    }
  }

  /**
   * Takes in an event. If a patch does not fit, it throws and leaves the views as they were.
   * @param {Stream} stream
   * @param {Record<number, News>} event
   * @returns {Update[]}
   */
  #apply({ feeds }, event) {
    const steps = Object.entries(event).flatMap(([number, news]) => {
      const feed = feeds.get(+number), from = feed && rowsBefore(feed);
      return feed ? [{ feed, news, from, rows: news.patch ? freeze(patched(from, news.patch)) : news.rows }] : [];
    });
    /** @type {Map<Held, Update>} */
    const updates = new Map();
    for (const { feed, news, from, rows } of steps) {
      const { view } = feed, asks = feed.asks ?? [], whole = rows ? { rows } : news;
      Object.assign(feed, { rows, base: undefined, asks: null });
      if (this.#views.get(view.address.key) !== view) continue;
      updates.set(view, { key: view.address.key, news: from === view.rows ? news : whole, whole, asks });
      Object.assign(view, { rows, like: undefined });
      for (const ask of asks) view.asks.delete(ask);
    }
    // A closed feed goes on until the server has taken the change, and may be a base until then.
    if (![...feeds.values()].some((feed) => feed.asks && !feed.closed)) {
      for (const feed of feeds.values()) if (feed.closed) feeds.delete(feed.number);
    }
    return [...updates.values()];
  }
}

/**
 * Returns the rows that a feed's next news goes from. Its base may be of the same request, and have none of its own yet.
 * @param {Feed} feed
 * @returns {readonly unknown[] | undefined}
 */
function rowsBefore(feed) {
  return feed.base ? rowsBefore(feed.base) : feed.rows;
}

/**
 * @param {Stream} stream
 * @param {Feed | undefined} feed
 */
function isOpen(stream, feed) {
  return feed !== undefined && !feed.closed && stream.feeds.get(feed.number) === feed;
}

/**
 * @param {Stream} stream
 * @param {URLSearchParams} form
 * @param {Held} view
 * @param {Feed | undefined} base
 */
function addFeed(stream, form, view, base) {
  const number = stream.asked++, at = number - Number(form.get("first"));
  form.append("view", view.address.target);
  if (view.address.types) form.append(`types.${at}`, view.address.types);
  if (base) form.append(`base.${at}`, String(base.number));
  view.feed = { number, view, rows: undefined, base, asks: [...view.asks], closed: false };
  stream.feeds.set(number, view.feed);
  return view.feed;
}

/**
 * @param {URLSearchParams} form
 * @param {Feed} feed
 */
function closeFeed(form, feed) {
  feed.closed = true;
  form.append("close", String(feed.number));
}
