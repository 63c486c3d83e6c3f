// The run as a whole: its input, its result, its child runs, and who did what.

import { h } from "../core/dom.js";
import { here, runLink } from "../core/router.js";
import { card, muted, statusMark, time } from "../ui/basics.js";
import { json, labelled } from "../ui/value.js";

export function summary(run, steps) {
  const parents = steps.filter((step) => step.child_run);
  return h("div.inspector", null,
    card("Run", h("div.card-body", null,
      labelled("Input", json(run.input)),
      run.status === "succeeded" && labelled("Output", json(run.output)),
      parents.length > 0 && labelled("Child runs", h("ul.plain-list", null, parents.map(childRun))),
      run.actions.length > 0 && labelled("Who did what", h("ul.plain-list", null, run.actions.map(action))))));
}

const childRun = (step) =>
  h("li", null, statusMark(step.status), h("a", { href: runLink(step.child_run) }, step.child_run), muted(step.target));

const action = ({ verb, by, at, path }) =>
  h("li", null, h("strong", null, by), h("span", null, verb), path && h("a", { href: here({ step: path }) }, path), muted(time(at)));
