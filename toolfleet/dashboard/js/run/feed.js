// One run's events, handed to whichever parts of its page listen.

import { redraw } from "../core/dom.js";
import { followEvents } from "../core/events.js";
import { Speech } from "./speech.js";

/** A large run is followed from near its end. This many earlier events are read for the text of open turns. */
const LOOK_BACK = 5000;

export class Feed {
  speech = new Speech();
  #listeners = new Set();

  /** Listeners hear what comes after `event_count`. `endedAt()` is when the run ended, if it has. */
  constructor({ id, event_count }, endedAt, signal) {
    const hear = (events) => {
      for (const event of events) {
        this.speech.hear(event);
        if (event.id > event_count) this.#listeners.forEach((listener) => listener(event));
      }
      if (events.some((event) => event.type === "text" || event.type === "withdrawn")) redraw();
    };
    followEvents(id, Math.max(0, event_count - LOOK_BACK), signal, { hear, endedAt });
  }

  listen(signal, listener) {
    this.#listeners.add(listener);
    signal.addEventListener("abort", () => this.#listeners.delete(listener));
  }
}
