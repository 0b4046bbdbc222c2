/** @import { Options } from "./client.js" */
/** @import { Address } from "./params.js" */
/** @import { News } from "./rows.js" */
/** @import { Update } from "./link.js" */
import { Link } from "./link.js";

/** @typedef {{ address: Address, ask: number, like?: string, synced?: boolean }} Want A greater ask wants the view read anew. */
/** @typedef {{ tab: string, key: string, ask: number, whole?: News }} Answer It has the whole view unless the tab has that. */
/** @typedef {{ news?: [string, News][], answers?: Answer[], lost?: { why?: string } }} Delivery */
/**
 * @typedef {{ kind: "ping" } | { kind: "hold", term: number, members: string[], roll: boolean } | { kind: "want", wants: Want[] }
 *   | { kind: "news", delivery: Delivery } | { kind: "bye", heir?: string }} Message
 */

const tickEvery = 1000; // ms
const silentTicks = 3; // after which a holder is taken to be frozen
const rollEvery = 30; // ticks between a holder's checks for tabs that have gone without a word
const firstWait = 30; // ms for a holder to answer a new tab

/**
 * One tab's place among those with the same URL and credentials, of which one holds the connection for all.
 *
 * Web Locks would not do: a frozen tab keeps them, and pages on plain HTTP have none. A hidden tab's timers may
 * run only once a minute, so a holder acts on messages, and it is the others that keep time.
 */
export class Tabs {
  #id = `${Date.now()} ${Math.random()}`; // of two holders in one term, the elder stays
  /** @type {BroadcastChannel | null} */
  #channel = null;
  #identity = ""; // empty while it is in no group
  #checks = 0;
  #renewals = 0; // under way
  /** @type {RequestInit} */
  #init = {};
  #unused = false; // no attempt to connect has had those headers
  #holder = "";
  #term = 0;
  #silence = 0;
  #ticks = 0;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #clock;
  /** @type {Want[]} */
  #wants = [];
  /** @type {Want[]} The same, as they were when the credentials were last read. */
  #cleared = [];
  /** @type {Set<string>} The views whose rows the page has from this holder. */
  #synced = new Set();
  /** @type {Map<string, { wants: Want[], heard: boolean }>} The holder's tabs, itself among them. */
  #members = new Map();
  #url;
  #options;
  #deliver;
  #link;

  /**
   * @param {string} url
   * @param {Options} options
   * @param {(delivery: Delivery) => void} deliver
   */
  constructor(url, options, deliver) {
    this.#url = url;
    this.#options = options;
    this.#deliver = deliver;
    this.#link = new Link(url, {
      credentials: () => this.#credentials(),
      update: (updates) => this.#share(deliveryOf(updates)),
      lose: (why) => this.#share({ lost: { why } }),
    });
  }

  /** @param {Want[]} wants All that the page follows. */
  want(wants) {
    this.#wants = wants;
    const keys = new Set(wants.map(({ address }) => address.key));
    for (const key of this.#synced) if (!keys.has(key)) this.#synced.delete(key);
    if (wants.length > 0 && !this.#clock) this.#start();
    if (wants.length > 0) return this.#renew();
    this.#cleared = wants;
    this.#sendWants();
  }

  #renew() {
    this.#renewals++;
    this.#identify().catch(() => this.#leave()).finally(() => this.#renewals--); // after a failure, the next tick tries again
  }

  #start() {
    this.#clock = setInterval(() => this.#tick(), tickEvery);
    for (const event of ["pagehide", "freeze"]) globalThis.addEventListener?.(event, this.#leave, true);
  }

  #stopIfIdle() {
    if (this.#wants.length > 0 || this.#members.size > 1) return;
    this.#leave();
    this.#checks++;
    this.#clock = void clearInterval(this.#clock);
    for (const event of ["pagehide", "freeze"]) globalThis.removeEventListener?.(event, this.#leave, true);
  }

  /** Reads the tab's credentials, and moves to their group if they have changed. */
  async #identify() {
    const check = ++this.#checks, { headers: given, credentials = "same-origin" } = this.#options;
    const headers = new Headers(await (typeof given === "function" ? given() : given));
    if (check !== this.#checks) return;
    this.#init = { headers, credentials };
    const identity = JSON.stringify(["freshet 1", new URL(this.#url, globalThis.document?.baseURI ?? globalThis.location?.href), credentials, [...headers]]);
    this.#cleared = this.#wants;
    if (identity !== this.#identity) this.#join(identity);
    else this.#sendWants();
  }

  async #credentials() {
    if (!this.#unused) await this.#identify();
    this.#unused = this.#holder !== this.#id;
    return this.#init;
  }

  /** @param {string} identity */
  #join(identity) {
    this.#leave();
    this.#identity = identity;
    this.#unused = true;
    try {
      this.#channel = new BroadcastChannel(identity);
      this.#channel.onmessage = ({ data }) => this.#hear(data.tab, data);
    } catch {
      // A browser that keeps its tabs apart leaves each to hold its own connection.
    }
    this.#post({ kind: "ping" });
    setTimeout(() => this.#identity === identity && !this.#holder && this.#claim(), firstWait);
  }

  #leave = () => {
    this.#post({ kind: "bye", heir: [...this.#members.keys()].filter((tab) => tab !== this.#id).pop() });
    this.#channel?.close();
    this.#channel = null;
    this.#identity = "";
    this.#term = 0;
    this.#obey("");
  };

  /** @param {string} holder */
  #obey(holder) {
    this.#holder = holder;
    this.#silence = 0;
    this.#synced.clear();
    this.#members.clear();
    this.#link.want([]);
    this.#deliver({ lost: {} });
    if (holder) this.#sendWants();
  }

  #claim() {
    this.#term++;
    this.#obey(this.#id);
    this.#announce();
  }

  #announce(roll = false) {
    this.#post({ kind: "hold", term: this.#term, members: [...this.#members.keys()], roll });
  }

  #tick() {
    if (!this.#identity && this.#renewals > 0) return; // another would overtake it, and slow headers would never come
    if (!this.#identity) return void (this.#wants.length > 0 ? this.#renew() : this.#stopIfIdle());
    if (this.#holder === this.#id) return void (++this.#ticks % rollEvery === 0 && this.#callRoll());
    // Ticks are counted and not time, since a tab that was asleep itself has yet to read what was said meanwhile.
    if (this.#silence >= silentTicks) this.#claim();
    else if (this.#silence++ > 0) this.#post({ kind: "ping" });
  }

  #callRoll() {
    for (const [tab, member] of this.#members) {
      if (member.heard || tab === this.#id) member.heard = false;
      else this.#serve(tab, []);
    }
    this.#announce(true);
  }

  /** @param {Message} message */
  #post(message) {
    this.#channel?.postMessage({ ...message, tab: this.#id });
  }

  /**
   * @param {string} tab
   * @param {Message} message
   */
  #hear(tab, message) {
    const holding = this.#holder === this.#id;
    if (tab === this.#holder) this.#silence = 0;
    if (message.kind === "hold") return this.#hearHolder(tab, message);
    if (message.kind === "news" && tab === this.#holder) return this.#accept(message.delivery);
    if (message.kind === "bye" && tab === this.#holder) return (message.heir ?? this.#id) === this.#id ? this.#claim() : this.#obey("");
    if (!holding) return;
    this.#link.catchUp();
    if (message.kind === "ping") this.#announce();
    if (message.kind === "want") this.#serve(tab, message.wants);
    if (message.kind === "bye") this.#serve(tab, []);
  }

  /**
   * @param {string} tab
   * @param {{ term: number, members: string[], roll: boolean }} message
   */
  #hearHolder(tab, { term, members, roll }) {
    if (this.#holder && (term < this.#term || (term === this.#term && tab > this.#holder))) {
      if (this.#holder === this.#id) this.#announce();
      return;
    }
    const forgotten = this.#synced.size > 0 && !members.includes(this.#id);
    const other = tab !== this.#holder || term !== this.#term;
    this.#term = term;
    this.#unused = false;
    if (other || forgotten) this.#obey(tab);
    else if (roll || !members.includes(this.#id)) this.#sendWants();
  }

  #sendWants() {
    const wants = this.#cleared.map((want) => ({ ...want, synced: this.#synced.has(want.address.key) }));
    if (this.#holder === this.#id) return this.#serve(this.#id, wants);
    if (this.#holder) this.#post({ kind: "want", wants });
    this.#stopIfIdle();
  }

  /**
   * Even a view that the link has is asked for again, so that a tab gets only what a request made after its own allows.
   * @param {string} tab
   * @param {Want[]} wants
   */
  #serve(tab, wants) {
    const asked = new Map(this.#members.get(tab)?.wants.map((want) => [want.address.key, want]));
    this.#members.delete(tab); // the tab heard last is the heir
    if (wants.length > 0 || tab === this.#id) this.#members.set(tab, { wants, heard: true });
    const asks = wants.flatMap((want) => {
      const last = asked.get(want.address.key);
      return last?.ask !== want.ask || (last.synced && !want.synced) ? [{ ...want, tab }] : [];
    });
    this.#link.want([...this.#members.values()].flatMap((member) => member.wants), asks);
    this.#stopIfIdle();
  }

  /** @param {Delivery} delivery */
  #share(delivery) {
    if (this.#members.size > 1) this.#post({ kind: "news", delivery });
    this.#accept(delivery);
  }

  /** @param {Delivery} delivery */
  #accept({ news = [], answers = [], lost }) {
    const own = new Map(news.filter(([key]) => this.#synced.has(key)));
    const wanted = (/** @type {string} */ key) => this.#wants.some(({ address }) => address.key === key);
    answers = answers.filter(({ tab, key, whole }) => tab === this.#id && (whole ? wanted(key) : this.#synced.has(key)));
    for (const { key, whole } of answers) {
      if (whole) own.set(key, whole);
      this.#synced.add(key);
    }
    // The holder tries again with its own credentials, and this tab may have newer ones.
    const trouble = lost || [...own.values()].some(({ error }) => error !== undefined);
    if (trouble && this.#holder !== this.#id) this.#renew();
    if (own.size + answers.length > 0 || lost) this.#deliver({ news: [...own], answers, lost });
  }
}

/**
 * @param {Update[]} updates
 * @returns {Delivery}
 */
function deliveryOf(updates) {
  return {
    news: updates.map(({ key, news }) => [key, news]),
    answers: updates.flatMap(({ key, whole, asks }) => asks.map(({ tab, ask, synced }) => ({ tab, key, ask, whole: synced ? undefined : whole }))),
  };
}
