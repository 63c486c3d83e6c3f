// Why a run is not moving.

import { h } from "../core/dom.js";
import { count, words } from "../core/format.js";
import { runLink } from "../core/router.js";
import { ask } from "../ui/ask.js";
import { card, muted, tag } from "../ui/basics.js";

const MOST_SHOWN = 3;

export function why(reasons) {
  const asks = reasons.filter((reason) => reason.needs_person);
  const others = reasons.filter((reason) => !reason.needs_person);
  // One of each kind comes first, so that a hundred busy steps do not hide the one that has no worker.
  const kinds = [...Map.groupBy(others, (reason) => reason.kind).values()];
  return [
    asks.slice(0, MOST_SHOWN).map(ask),
    asks.length > MOST_SHOWN && h("a", { href: "#/inbox" }, "More wait in the inbox"),
    kinds.length > 0 && card("Why it is not done", h("ul.reasons", null, kinds.map(line))),
  ];
}

function line([{ run, path, kind, message, command }, ...alike]) {
  return h("li", { key: kind },
    tag(words(kind)),
    h("div", null,
      path ? h("a", { href: runLink(run, { step: path }) }, message) : message,
      alike.length > 0 && muted(` And ${count(alike.length)} more like it.`),
      command && h("code", null, command)));
}
