// What a retry or a fork would keep and what it would run, worked out as the planner does.

import { childrenOf, outline, partsOf, segmentOf, stepsByTask } from "./tasks.js";

/** {kept, again, unreached}: lists of {id, note}. With `from` it is a fork at that task, and without it a retry. */
export function forecast(definition, steps, from) {
  const byTask = stepsByTask(steps);
  const entries = [...outline(definition.tasks)];
  const start = from && startOfFork(entries, from);
  const firstRedone = start ? entries.indexOf(start) : entries.length;
  const groups = { kept: [], again: [], unreached: [] };
  for (const [position, { task, around }] of entries.entries()) {
    if (partsOf(task).length) continue;
    const lineage = [...around, task].map((each) => [each, byTask.get(each.id)]);
    const [group, note] = fate(lineage, position < firstRedone, start);
    groups[group].push({ id: task.id, note });
  }
  return groups;
}

/** A loop's later visits depend on its earlier ones, so a fork into a loop begins at the loop. */
function startOfFork(entries, from) {
  const { task, around } = entries.find((entry) => entry.task.id === from);
  const start = around.find((each) => each.type === "loop") ?? task;
  return entries.find((entry) => entry.task === start);
}

function fate(lineage, mayKeep, start) {
  const [task, step] = lineage.at(-1);
  if (!step || step.status === "skipped") return ["unreached"];
  if (!mayKeep) return ["again"];
  if (lineage.some(([, each]) => each?.compensated)) return ["again", "it was compensated"];
  if (start && isRevisited(lineage, start)) return ["again", "its visits after the first"];
  if (task.type === "collection" && compensates(task.task)) {
    return ["again", "the items that were compensated or did not succeed"];
  }
  if (step.status === "succeeded") return ["kept"];
  if (lineage.some(isSettled)) return ["kept", "its failure was handled"];
  if (task.type === "collection") return ["again", "only the items that did not succeed"];
  return ["again", !start && ["agent", "workflow"].includes(task.type) && "from where it stopped"];
}

/** A fork keeps only the first visit of a task that is in the same list as its start, or in one around it. */
const isRevisited = (lineage, start) =>
  lineage.some(([, step], depth) =>
    step && segmentOf(step.path).includes("~") && (!depth || start.around.includes(lineage[depth - 1][0]))
  );

const compensates = (task) => Boolean(task.compensate) || childrenOf(task).some(compensates);

function isSettled([task, step]) {
  const isHandled = task.on_error || task.continue_on_error || (task.on_timeout && step?.error?.kind === "timeout");
  return step?.status === "succeeded" || (step?.status === "failed" && isHandled);
}
