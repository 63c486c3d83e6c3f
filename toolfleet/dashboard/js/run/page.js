// One run. Its events say when to read again, and the steps that are read do not grow in number with the run.

import { runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, dollars, duration, now, tokens } from "../core/format.js";
import { Live } from "../core/live.js";
import { here, link, runLink } from "../core/router.js";
import { facts, loaded, muted, statusPill, tag, time } from "../ui/basics.js";
import { failure } from "../ui/value.js";
import { commands } from "./commands.js";
import { Feed } from "./feed.js";
import { Graph } from "./graph.js";
import { Logs } from "./logs.js";
import { StepPanel } from "./step.js";
import { summary } from "./summary.js";
import { outline } from "./tasks.js";
import { AllSteps, Timeline } from "./timeline.js";
import { why } from "./why.js";

const TABS = [
  { name: undefined, title: "Timeline", Tab: Timeline },
  { name: "steps", title: "All steps", Tab: AllSteps },
  { name: "logs", title: "Logs", Tab: Logs },
];

export function RunPage({ id }, signal) {
  // Polled as well, since a child run's spending and a retry by someone else come with no event here.
  const detail = new Live(signal, runPath(id, "", { steps: 0, values: "false" }), { every: 2000 });
  return ({ query }) => h("div", null, loaded(detail, () => h(Run, { detail, query })));
}

function Run({ detail }, signal) {
  const { id } = detail.value;
  const feed = new Feed(detail.value, () => detail.value.ended_at, signal);
  const definition = new Live(signal, runPath(id, "definition"), { fixed: true });
  const tree = new Live(signal, treePath(id, { tasks: [] }));
  const reasons = new Live(signal, runPath(id, "why"), { every: 2000 });
  feed.listen(signal, ({ type }) => type !== "text" && [detail, tree, reasons].forEach((live) => live.refresh()));

  return ({ query: { step: chosen, tab } }) => {
    const run = detail.value;
    if (definition.value) tree.follow(treePath(id, definition.value));
    const { Tab } = TABS.find(({ name }) => name === tab) ?? TABS[0];
    const body = (steps) => [
      h(
        "section.card",
        { "aria-label": "Graph" },
        loaded(definition, (value) => h(Graph, { definition: value, steps, chosen })),
      ),
      run.error && failure(run.error, run.error.task && [" in ", stepLink(run.error.task)]),
      !run.ended_at && why(reasons.value ?? []),
      h(
        "div.panes",
        null,
        h("section.card", { "aria-label": "Steps" }, tabs(Tab), h(Tab, { run, steps, chosen, feed })),
        chosen ? h(StepPanel, { key: chosen, run: id, path: chosen, feed, steps }) : summary(run, steps),
      ),
    ];
    return h(
      "div.stack",
      null,
      head(run, definition.value && tree.value && commands(run, definition.value, tree)),
      loaded(tree, body),
    );
  };
}

/** Enough steps for every task of the graph, within what the API gives at once. */
function treePath(id, { tasks }) {
  return runPath(id, "tree", { first: Math.min(1000, Math.max(200, [...outline(tasks)].length)) });
}

const stepLink = (path) => h("a", { href: here({ step: path }) }, path);

function tabs(current) {
  const tab = ({ name, title, Tab }) =>
    h("a", { href: here({ tab: name }), "aria-current": Tab === current && "true" }, title);
  return h("nav.tabs", { "aria-label": "Views of the steps" }, TABS.map(tab));
}

function head(run, buttons) {
  const workflow = `${run.project}/${run.workflow}`;
  const other = (id) => id && h("a", { href: runLink(id) }, id);
  const { usage } = run;
  return h(
    "header.run-head",
    null,
    h(
      "div.page-head",
      null,
      h(
        "div.title",
        null,
        h("h1", null, run.id),
        statusPill(run.status),
        run.mock && tag(run.scenario ? `mock: ${run.scenario}` : "mock"),
      ),
      h("div.actions", null, buttons),
    ),
    facts({
      Workflow: h("a", { href: link("runs", { workflow }) }, workflow),
      Started: time(run.created_at),
      Duration: duration((run.ended_at ?? now()) - run.created_at),
      Steps: count(run.step_count),
      Tokens: tokens(usage) > 0 &&
        [count(usage.input_tokens), muted(" in · "), count(usage.output_tokens), muted(" out")],
      Cost: usage.usd > 0 && dollars(usage.usd),
      Profile: run.profile !== "default" && run.profile,
      "Scheduled for": run.scheduled_at,
      "Child of": other(run.parent),
      "Fork of": other(run.forked_from),
    }),
  );
}
