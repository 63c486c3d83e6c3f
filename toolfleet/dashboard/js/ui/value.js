// Users' values and text, of any size. Only the start is put on the page until more is asked for.

import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { pieces } from "../core/json.js";
import { button, muted } from "./basics.js";

const FIRST_CHARACTERS = 6000;
const MOST_CHARACTERS = FIRST_CHARACTERS * 16;

export const json = (value) => h(Excerpt, { value, format: "json" });

export const log = (value) => h(Excerpt, { value, format: "log" });

export const prose = (value) => h(Excerpt, { value, format: "prose" });

export const labelled = (label, ...content) => h("div.labelled", null, h("h3", null, label), content);

export function failure(error, where) {
  const traceback = error.traceback && h("details", null, h("summary", null, "Traceback"), log(error.traceback));
  const title = h("strong", null, error.kind === "cancelled" ? "Cancelled" : ["Error", where, muted(` · ${words(error.kind)}`)]);
  return h("div.notice", { "data-tone": "bad" }, title, prose(error.message), traceback);
}

function Excerpt() {
  let most = FIRST_CHARACTERS;
  let drawn = {};
  return ({ value, format }) => {
    if (drawn.value !== value || drawn.most !== most) drawn = { value, most, ...excerpt(value, format, most) };
    const rest = [
      muted("Only the start is shown."),
      most < MOST_CHARACTERS && button("Show more", () => (most *= 4)),
      button("Download", () => download(value, format)),
    ];
    return h("div.value", { "data-format": format }, drawn.body, drawn.isCut && h("footer", null, rest));
  };
}

function excerpt(value, format, most) {
  const shown = [];
  let room = most;
  for (const [kind, text] of format === "json" ? pieces(value, most) : [["", value]]) {
    const part = text.slice(0, room);
    shown.push(kind ? h(`span.${kind}`, null, part) : part);
    room -= text.length;
    if (room < 0) break;
  }
  return { body: h("pre", null, shown), isCut: room < 0 };
}

function download(value, format) {
  const [text, name] = format === "json" ? [JSON.stringify(value), "value.json"] : [value, "text.txt"];
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
