// How a definition's tasks relate to each other, and to a run's steps.

export const parentPath = (path) => path.slice(0, Math.max(0, path.lastIndexOf("/")));

export const segmentOf = (path) => path.slice(path.lastIndexOf("/") + 1);

export const isWithin = (path, outer) => path === outer || path.startsWith(`${outer}/`);

/** The tasks nested in this one, apart from its compensation. */
export function childrenOf(task) {
  if (task.routes) return Object.values(task.routes).filter((route) => typeof route !== "string");
  return task.tasks ?? (task.task ? [task.task] : []);
}

/** A collection's task has a step for each item, so the collection stands for them all. */
export const partsOf = (task) => (task.type === "collection" ? [] : childrenOf(task));

/** Each task in the order of the file, with those around it, outermost first. */
export function* outline(tasks, around = []) {
  for (const task of tasks) {
    yield { task, around };
    yield* outline(partsOf(task), [...around, task]);
  }
}

export function describe(task) {
  const target = task.tool ?? task.agent ?? task.workflow;
  if (task.type === "collection") return `each: ${describe(task.task)}`;
  return target ? `${task.type} ${target}` : task.type;
}

/** The latest visit of each task, by the task's id. */
export const stepsByTask = (steps) => new Map(steps.filter((step) => step.task).map((step) => [step.task, step]));
