// The run as a whole: its input, its result, its child runs, and who did what.

import { runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { Live } from "../core/live.js";
import { here, runLink } from "../core/router.js";
import { card, loaded, muted, statusMark, time } from "../ui/basics.js";
import { json, labelled } from "../ui/value.js";

export function summary(run, steps) {
  const parents = steps.filter((step) => step.child_run);
  return h(
    "div.inspector",
    null,
    card(
      "Run",
      h(
        "div.card-body",
        null,
        h(Values, { run }),
        parents.length > 0 && labelled("Child runs", h("ul.plain-list", null, parents.map(childRun))),
        run.actions.length > 0 && labelled("Who did what", h("ul.plain-list", null, run.actions.map(action))),
      ),
    ),
  );
}

/** They may be large, so they are read apart from the status, and only once. */
function Values({ run }, signal) {
  const whole = new Live(signal, runPath(run.id, "", { steps: 0 }), { fixed: true });
  return ({ run }) => {
    const view = ({ input, output, status }) => [
      labelled("Input", json(input)),
      status === "succeeded" ? labelled("Output", json(output)) : run.status === "succeeded" && h(Output, { run }),
    ];
    return h("div.stack", null, loaded(whole, view));
  };
}

function Output({ run }, signal) {
  const result = new Live(signal, runPath(run.id, "result"), { fixed: true });
  return () => labelled("Output", loaded(result, ({ output }) => json(output)));
}

const childRun = (step) =>
  h("li", null, statusMark(step.status), h("a", { href: runLink(step.child_run) }, step.child_run), muted(step.target));

const action = ({ verb, by, at, path }) =>
  h(
    "li",
    null,
    h("strong", null, by),
    h("span", null, verb),
    path && h("a", { href: here({ step: path }) }, path),
    muted(time(at)),
  );
