// All that waits for a person, oldest first.

import { h } from "../core/dom.js";
import { ask } from "../ui/ask.js";
import { button, empty, loaded, muted, pageHead } from "../ui/basics.js";

export const MOST_ASKS = 200;
const PAGE = 20;

export const askCount = (asks) => (asks.length < MOST_ASKS ? String(asks.length) : `${MOST_ASKS}+`);

export function InboxPage({ asks }) {
  let most = PAGE;
  asks.refresh();

  function list(reasons) {
    const hint = "Approvals, questions, spent budgets and steps in doubt appear here.";
    if (!reasons.length) return h("div.card", null, empty("Nothing waits for you", hint));
    return [reasons.slice(0, most).map(ask), reasons.length > most && button("Show more", () => (most += PAGE))];
  }

  return () =>
    h(
      "div.stack.narrow",
      null,
      pageHead("Inbox", asks.value?.length > 0 && muted(`${askCount(asks.value)} waiting, oldest first`)),
      loaded(asks, list),
    );
}
