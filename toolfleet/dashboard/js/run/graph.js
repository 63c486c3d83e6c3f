// The run's tasks as a graph, coloured by their steps.

import { h } from "../core/dom.js";
import { count, shortCount } from "../core/format.js";
import { here } from "../core/router.js";
import { meter, statusMark } from "../ui/basics.js";
import { layout } from "./layout.js";
import { describe, isWithin, stepsByTask } from "./tasks.js";

export function Graph({ definition }) {
  const plan = layout(definition.tasks);
  return ({ steps, chosen }) => h("div.graph", { mounted: showFront }, layer(plan, stepsByTask(steps), chosen, ""));
}

/** A graph that is wider than the window opens where the run stands. */
function showFront(graph) {
  const front = graph.querySelector(
    '.node:not([data-status="succeeded"], [data-status="skipped"], [data-status="pending"])',
  );
  graph.scrollLeft = front ? front.getBoundingClientRect().x - graph.clientWidth / 2 : 0;
}

const placed = ({ x = 0, y = 0, width, height }) => ({ "--x": x, "--y": y, "--width": width, "--height": height });

function layer(plan, steps, chosen, outer) {
  const lines = plan.lines.map(({ d, kind }) => h("path", { d, "data-kind": kind }));
  return h(
    "div.layer",
    placed(plan),
    h("svg.lines", { "aria-hidden": "true" }, lines),
    plan.boxes.map((each) => box(each, steps, chosen, outer)),
  );
}

function box({ task, inner, ...place }, steps, chosen, outer) {
  const latest = steps.get(task.id);
  // In a loop, a task's latest step may belong to the visit before.
  const step = latest && (!outer || isWithin(latest.path, outer)) ? latest : undefined;
  const status = step?.status ?? "pending";
  const isChosen = step && chosen && (inner ? chosen === step.path : isWithin(chosen, step.path));
  const progress = !inner && step?.progress;
  const label = h(
    "a",
    { href: step && here({ step: step.path }), title: task.description ?? task.id },
    statusMark(status),
    h("strong", null, task.id),
    h(
      "small",
      null,
      step?.compensated ? "compensated" : progress ? progressText(progress, shortCount) : describe(task),
    ),
  );
  return h(
    inner ? "div.group" : "div.node",
    { ...placed(place), "data-status": status, "aria-current": isChosen && "true" },
    label,
    progress && meter(progressText(progress), progress.total, progress.done, progress.failed),
    inner && layer(inner, steps, chosen, step?.path ?? task.id),
  );
}

export function progressText({ done, total, failed }, format = count) {
  return `${format(done)} of ${format(total)}${failed ? `, ${format(failed)} failed` : ""}`;
}
