// Reads that keep themselves fresh for as long as the component that made them is on the page.

import { request } from "./api.js";
import { redraw } from "./dom.js";
import { parse } from "./json.js";

const LEAST_REST = 250;
const MOST_REST = 5000;
const AFTER_FAILURE = 2000;

const active = new Set();

export const refreshAll = () => active.forEach((live) => live.refresh());

/** Why what is on the page may be out of date, if it may. */
export const outage = () => [...active].find((live) => live.error?.isPassing)?.error;

document.addEventListener("visibilitychange", refreshAll);

export class Live {
  /** The last that was read. It stays through a failure, and is the same object while the answer is the same. */
  value = undefined;
  error = null;
  #path;
  #text;
  #isStale = true;
  #wake = () => {};
  #signal;

  /** Reads every `every` milliseconds, if that is given, and on `refresh`. A `fixed` one is read only once. */
  constructor(signal, path, { every, fixed = false } = {}) {
    this.#path = path;
    this.#signal = signal;
    this.every = every;
    this.fixed = fixed;
    active.add(this);
    signal.addEventListener("abort", () => active.delete(this));
    this.#keepFresh();
  }

  refresh() {
    if (this.fixed && this.value !== undefined) return;
    this.#isStale = true;
    this.#wake();
  }

  /** Read another path from now on. The old value shows until the new one comes. */
  follow(path) {
    if (path === this.#path) return;
    this.#path = path;
    this.refresh();
  }

  async #keepFresh() {
    while (!this.#signal.aborted) {
      this.#isStale = false;
      const began = performance.now();
      if (!document.hidden) await this.#read();
      // A costly read rests longer, so that a busy run cannot keep the server or this page busy.
      await new Promise((done) => setTimeout(done, Math.min(MOST_REST, LEAST_REST + 3 * (performance.now() - began))));
      if (!this.#isStale) await this.#untilDue();
    }
  }

  #untilDue() {
    const delay = this.error?.isPassing ? AFTER_FAILURE : this.every;
    return new Promise((wake) => {
      this.#wake = wake;
      if (delay) setTimeout(wake, delay);
    });
  }

  async #read() {
    try {
      const text = await (await request(this.#path, { signal: this.#signal })).text();
      if (text !== this.#text) this.value = parse(text);
      this.#text = text;
      this.error = null;
    } catch (error) {
      this.error = Object.assign(error, { isPassing: error.isPassing ?? true });
    }
    redraw();
  }
}
