// Steps against time, with waiting drawn apart from running.

import { runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, duration, now, plural, words } from "../core/format.js";
import { Live } from "../core/live.js";
import { here } from "../core/router.js";
import { button, empty, loaded, muted, statusMark } from "../ui/basics.js";
import { icon } from "../ui/icons.js";
import { progressText } from "./graph.js";
import { parentPath, segmentOf } from "./tasks.js";

const PAGE = 100;
const ON_A_WORKER = new Set(["tool", "turn", "listing"]);
const ONLY_WAITS = new Set(["wait", "approval"]);
const MOST_UNFOLDED = 12;
const LEAST_WHEN_CUT = 200;

/** The steps as a tree. Of a large run, `steps` holds only the first, the open and the latest. */
export function Timeline() {
  const choices = new Map();
  return ({ run, steps, chosen }) => {
    const children = Map.groupBy(steps, (step) => parentPath(step.path));
    const rows = (path, depth) =>
      (children.get(path) ?? []).flatMap((step) => {
        const own = children.get(step.path) ?? [];
        const isOpen = choices.get(step.path) ?? opensByItself(step, chosen);
        const fold = own.length > 0 && folder(step, isOpen, () => choices.set(step.path, !isOpen));
        return [
          row(run, step, { chosen, depth, fold, name: segmentOf(step.path).replace("~undo", "compensation") }),
          ...(isOpen ? rows(step.path, depth + 1) : []),
        ];
      });
    if (!steps.length) return empty("No step has begun");
    const isCut = run.step_count > steps.length && steps.length >= LEAST_WHEN_CUT;
    const all = h("a", { href: here({ tab: "steps" }) }, `all ${plural(run.step_count, "step")}`);
    return chart(run, rows("", 0), isCut && muted("The first, open and latest steps. See ", all, "."));
  };
}

const opensByItself = ({ path, progress }, chosen) =>
  !(progress?.total > MOST_UNFOLDED) || chosen?.startsWith(`${path}/`);

/** Every step in the order that they were made, a page at a time. */
export function AllSteps({ run }, signal) {
  let page = 0;
  const path = () => runPath(run.id, "steps", { offset: page * PAGE, limit: PAGE });
  const steps = new Live(signal, path(), { every: 2000 });
  return ({ run, chosen }) => {
    const pages = Math.max(1, Math.ceil(run.step_count / PAGE));
    const turnTo = (number) => {
      page = Math.min(pages - 1, Math.max(0, Math.floor(number) || 0));
      steps.follow(path());
    };
    const pager = h(
      "span.actions",
      null,
      button("Previous", () => turnTo(page - 1)),
      h("input", {
        type: "number",
        "aria-label": "Page",
        min: 1,
        max: pages,
        value: page + 1,
        onchange: (event) => turnTo(event.target.value - 1),
      }),
      muted(`of ${count(pages)}`),
      button("Next", () => turnTo(page + 1)),
    );
    const rows = (all) => all.map((step) => row(run, step, { chosen, depth: 0, name: step.path }));
    return loaded(steps, (all) => chart(run, rows(all), pages > 1 && pager));
  };
}

const endOf = (thing, run) => thing.ended_at ?? run.ended_at ?? now();
const lengthOf = (run) => Math.max(0.001, endOf(run, run) - run.created_at);

function chart(run, rows, note) {
  const ticks = [0, 0.5, 1].map((share) => h("span", null, share ? duration(share * lengthOf(run)) : "0"));
  const key = (kind) => h("span.legend", null, h("i.bar", { "data-kind": kind }), kind);
  return h(
    "div.timeline",
    null,
    h("div.axis", { "aria-hidden": "true" }, h("span", null, "Step"), h("span.ticks", null, ticks)),
    h("ol", null, rows),
    h("footer", null, h("span", null, key("waiting"), key("running")), note),
  );
}

const folder = (step, isOpen, onclick) =>
  h(
    "button.plain",
    { "aria-label": `Steps in ${step.path}`, "aria-expanded": String(Boolean(isOpen)), onclick },
    icon("fold"),
  );

function row(run, step, { chosen, depth, fold, name }) {
  const share = (instant) => Math.min(1, Math.max(0, (instant - run.created_at) / lengthOf(run)));
  const bar = ([kind, start, end]) =>
    h("i.bar", {
      "data-kind": kind,
      title: `${kind}: ${duration(end - start)}`,
      "--from": share(start),
      "--to": share(end),
    });
  const isChosen = step.path === chosen;
  return h(
    "li",
    { key: step.path, "--depth": depth, "data-status": step.status, "aria-current": isChosen && "true" },
    fold,
    h(
      "a",
      { href: here({ step: step.path }) },
      h(
        "span.step-name",
        { title: step.path },
        statusMark(step.status),
        h("span", null, name),
        h("small", null, remark(step)),
      ),
      h("span.track", null, stretches(step, endOf(step, run)).map(bar)),
      h("span.took", null, step.started_at && duration(endOf(step, run) - step.started_at)),
    ),
  );
}

function remark(step) {
  if (step.waits_for && !step.ended_at) return words(step.waits_for);
  if (step.compensated) return "compensated";
  if (step.reused) return "reused";
  if (step.progress) return progressText(step.progress);
  return step.attempts > 1 ? plural(step.attempts, "attempt") : step.target !== step.task && step.target;
}

/** [kind, start, end] for each stretch of a step's life. A step that only holds others gets one thin span. */
function stretches(step, end) {
  if (!step.started_at) return [];
  if (ONLY_WAITS.has(step.kind)) return [["waiting", step.started_at, end]];
  if (!ON_A_WORKER.has(step.kind)) return [["span", step.started_at, end]];
  const all = [];
  let cursor = step.started_at;
  for (const [began, ended] of step.worked) {
    all.push(["waiting", cursor, began], ["running", began, ended ?? end]);
    cursor = ended ?? end;
  }
  return [...all, ["waiting", cursor, end]].filter(([kind, from, to]) => kind === "running" || to - from > 0.001);
}
