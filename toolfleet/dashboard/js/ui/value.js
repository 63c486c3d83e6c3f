// Users' values and text, of any size. Only the start is put on the page until more is asked for.

import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { pieces } from "../core/json.js";
import { button, muted } from "./basics.js";

/** JSON takes an element for each token, and text only one in all. */
const FIRST_CHARACTERS = { json: 6000, log: 24_000, prose: 24_000 };
const MOST_GROWTH = 16;

export const json = (value) => h(Excerpt, { value, format: "json" });

export const log = (value) => h(Excerpt, { value, format: "log" });

export const prose = (value) => h(Excerpt, { value, format: "prose" });

export const labelled = (label, ...content) => h("div.labelled", null, h("h3", null, label), content);

export function failure(error, where) {
  const traceback = error.traceback && h("details", null, h("summary", null, "Traceback"), log(error.traceback));
  const title = h(
    "strong",
    null,
    error.kind === "cancelled" ? "Cancelled" : ["Error", where, muted(` · ${words(error.kind)}`)],
  );
  return h("div.notice", { "data-tone": "bad" }, title, prose(error.message), traceback);
}

function Excerpt() {
  let growth = 1;
  let drawn = {};
  return ({ value, format }) => {
    const most = FIRST_CHARACTERS[format] * growth;
    if (drawn.value !== value || drawn.most !== most) drawn = { value, most, ...excerpt(value, format, most) };
    const rest = [
      muted("Not all of it is shown."),
      growth < MOST_GROWTH && button("Show more", () => (growth *= 4)),
      button("Download", () => download(value, format)),
    ];
    return h("div.value", { "data-format": format }, drawn.body, drawn.isCut && h("footer", null, rest));
  };
}

function excerpt(value, format, most) {
  const shown = [];
  let room = most;
  let isCut = false;
  for (const [kind, text] of format === "json" ? pieces(value, most / 4) : [["", value]]) {
    const part = text.slice(0, room);
    shown.push(kind ? h(`span.${kind}`, null, part) : part);
    room -= text.length;
    isCut ||= room < 0 || kind === "cut";
    if (room < 0) break;
  }
  return { body: h("pre", null, shown), isCut };
}

function download(value, format) {
  const [text, name] = format === "json" ? [JSON.stringify(value), "value.json"] : [value, "text.txt"];
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
