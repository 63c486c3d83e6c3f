// Small pieces that every page uses.

import { h } from "../core/dom.js";
import { moment, relative, words } from "../core/format.js";
import { icon } from "./icons.js";

export const statusPill = (status) => h("span.pill", { "data-status": status }, icon(status), words(status));

export const statusMark = (status) =>
  h("span.mark", { "data-status": status, role: "img", "aria-label": words(status) }, icon(status));

export const tag = (text) => h("span.tag", null, text);

export const muted = (...text) => h("span.muted", null, text);

export const time = (instant) => h("time", { title: moment(instant) }, relative(instant));

export const button = (label, onclick, tone) => h("button", { type: "button", "data-tone": tone, onclick }, label);

export const iconButton = (name, label, onclick) =>
  h("button.plain", { type: "button", title: label, "aria-label": label, onclick }, icon(name));

export const empty = (title, ...hint) => h("div.empty", null, h("strong", null, title), h("p", null, hint));

export const notice = (tone, ...content) =>
  h("div.notice", { "data-tone": tone, role: tone === "bad" ? "alert" : "status" }, content);

export const pageHead = (title, ...rest) => h("header.page-head", null, h("h1", null, title), rest);

export const card = (title, ...content) =>
  h("section.card", { "aria-label": title }, h("header", null, h("h2", null, title)), content);

export const meter = (label, total, done, failed = 0) =>
  h("span.meter", {
    role: "img",
    "aria-label": label,
    "--done": done / (total || 1),
    "--failed": failed / (total || 1),
  });

/** Pairs of a name and what it is. Those with nothing to say are left out. */
export function facts(pairs) {
  const fact = ([name, value]) => value && h("div", null, h("dt", null, name), h("dd", null, value));
  return h("dl.facts", null, Object.entries(pairs).map(fact));
}

/** Each column is {title, cell(row), kind}. The kind `number` aligns right, and `extra` hides in a narrow window. */
export function table(columns, rows, keyOf) {
  const head = columns.map(({ title, kind }) => h("th", { scope: "col", "data-kind": kind }, title));
  const cells = (row) => columns.map(({ cell, kind }) => h("td", { "data-kind": kind }, cell(row)));
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, cells(row)));
  return h("div.table", null, h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, body)));
}

/** `view` of a live read's value, once there is one. */
export function loaded(live, view) {
  if (live.error && !live.error.isPassing) return notice("bad", live.error.message);
  return live.value === undefined ? h("p.loading", { role: "status" }, "Loading…") : view(live.value);
}
