// Why a run is not moving.

import { h } from "../core/dom.js";
import { count, words } from "../core/format.js";
import { runLink } from "../core/router.js";
import { ask } from "../ui/ask.js";
import { muted } from "../ui/basics.js";

const MOST_SHOWN = 3;
const TONES = { working: "running", queue: "running", no_worker: "failed", no_scheduler: "failed" };

/** A busy run flits between these two. They share a line, so that the page beneath does not jump. */
const groupOf = ({ kind }) => (kind === "queue" ? "working" : kind);

export function why(reasons) {
  const asks = reasons.filter((reason) => reason.needs_person);
  const others = reasons.filter((reason) => !reason.needs_person);
  // One line for each kind, so that a hundred busy steps do not hide the one that has no worker.
  const kinds = [...Map.groupBy(others, groupOf).values()];
  return [
    asks.slice(0, MOST_SHOWN).map(ask),
    asks.length > MOST_SHOWN && h("a", { href: "#/inbox" }, "More wait in the inbox"),
    kinds.length > 0 && h("section.card.reasons", { "aria-label": "Why it is not done" }, kinds.map(line)),
  ];
}

function line([{ run, path, kind, message, command }, ...alike]) {
  return [
    h("span.pill", { "data-status": TONES[kind] ?? "waiting" }, words(kind)),
    h(
      "div",
      null,
      path ? h("a", { href: runLink(run, { step: path }) }, message) : message,
      alike.length > 0 && muted(` And ${count(alike.length)} more.`),
      command && h("code", null, command),
    ),
  ];
}
