// Something that waits for a person, with the ways to answer it.

import { runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { withEscapes } from "../core/json.js";
import { Live } from "../core/live.js";
import { runLink } from "../core/router.js";
import { may } from "../core/session.js";
import { answersTo } from "./answers.js";
import { button, loaded, muted, time } from "./basics.js";
import { json, labelled, prose } from "./value.js";

const TITLES = {
  approval: "Approval",
  question: "Question",
  budget: "Budget spent",
  doubt: "In doubt",
  undo: "Compensation failed",
  key: "Key in doubt",
};

/** The message is part of the key, so that the call is read again if a retry has changed it. */
export const ask = (reason) => h(Ask, { key: `${reason.run}/${reason.path} ${reason.message}`, reason });

function Ask({ reason }, signal) {
  const detail = new Live(signal, runPath(reason.run, "step", { path: reason.path }), { fixed: true });
  const offer = ({ verb, label, tone, open }) => may(verb) && button(label, open, tone);
  return () =>
    h(
      "article.ask",
      { "data-status": ["doubt", "undo", "key"].includes(reason.kind) ? "in_doubt" : "waiting" },
      h(
        "header",
        null,
        h("span.pill", null, TITLES[reason.kind]),
        h("a", { href: runLink(reason.run, { step: reason.path }) }, reason.run, muted(" / "), reason.path),
        detail.value?.step.started_at && muted("began ", time(detail.value.step.started_at)),
        reason.until && muted("times out ", time(reason.until)),
      ),
      loaded(detail, (step) => {
        const offers = answersTo(reason, () => subject(reason, step), signal).map(offer).filter(Boolean);
        return [subject(reason, step), offers.length > 0 && h("footer", null, offers)];
      }),
    );
}

function subject({ kind, message }, { step, input }) {
  const call = step.kind === "tool" && labelled(["Call of ", h("code", null, step.target)], json(input));
  const text = withEscapes(message);
  const asked = prose(text.slice(text.indexOf(": ") + 2));
  if (kind === "approval") return call || asked;
  return kind === "question" ? asked : [prose(text), call];
}
