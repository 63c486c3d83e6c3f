// Where the graph's boxes and lines go. Each list of tasks is laid out left to right, a task after all that lead to it.

import { partsOf } from "./tasks.js";

const LEAF = { width: 148, height: 52 };
const GAP = { x: 32, y: 12 };
const PADDING = 12;
const TITLE = 34;
const LANE = 9;
const MOST_GRID_COLUMNS = 5;

/** {width, height, boxes, lines}. A box is {task, x, y, width, height, inner}, and `inner` is a layout again. */
export function layout(tasks, type = "composite") {
  const boxes = tasks.map(measure);
  const links = type === "composite" ? inOrder(tasks) : dependencies(tasks);
  const columns = links.length ? arrange(boxes, links) : grid(boxes);
  const heights = columns.map((column) => column.reduce((sum, box) => sum + box.height + GAP.y, -GAP.y));
  const tallest = Math.max(0, ...heights);
  let x = 0;
  for (const [index, column] of columns.entries()) {
    const width = Math.max(...column.map((box) => box.width));
    let y = (tallest - heights[index]) / 2;
    for (const box of column) {
      Object.assign(box, { x, y, columnEnd: x + width });
      y += box.height + GAP.y;
    }
    x += width + GAP.x;
  }
  let lanes = 0;
  const lines = links.map(({ from, to, kind }) => {
    const [start, end] = [boxes[from], boxes[to]];
    return {
      kind,
      d: end.column === start.column + 1 ? curve(start, end) : detour(start, end, tallest + LANE * ++lanes),
    };
  });
  return { width: Math.max(0, x - GAP.x), height: tallest + LANE * lanes, boxes, lines };
}

function measure(task) {
  if (!partsOf(task).length) return { task, ...LEAF };
  const inner = { ...layout(partsOf(task), task.type), x: PADDING, y: TITLE };
  return { task, inner, width: inner.width + 2 * PADDING, height: inner.height + TITLE + PADDING };
}

const positionsOf = (tasks) => new Map(tasks.map((task, index) => [task.id, index]));

function dependencies(tasks) {
  const positions = positionsOf(tasks);
  return tasks.flatMap((task, to) =>
    (task.depends_on ?? []).map((id) => ({ from: positions.get(id), to, kind: "next" }))
  );
}

function inOrder(tasks) {
  const positions = positionsOf(tasks);
  return tasks.flatMap((task, from) => {
    const routes = Object.values(task.routes ?? {});
    const jumps = routes.filter((route) => typeof route === "string");
    const ends = task.final || (routes.length > 0 && jumps.length === routes.length);
    const following = tasks[from + 1]?.id;
    const targets = new Map([
      [task.on_error, "error"],
      [task.on_timeout, "error"],
      ...jumps.map((id) => [id, "jump"]),
      [task.when ? following : undefined, "jump"],
      [task.next ?? (ends ? undefined : following), "next"],
    ]);
    const links = [...targets].map(([id, kind]) => ({ from, to: positions.get(id), kind }));
    return links.filter(({ to }) => to !== undefined).map((link) => ({ ...link, isBack: link.to <= from }));
  });
}

/** The boxes by column: each one past the longest chain that leads to it. Jumps back do not count. */
function arrange(boxes, links) {
  const sources = Map.groupBy(links.filter((link) => !link.isBack), (link) => link.to);
  const columnOf = (
    index,
  ) => (boxes[index].column ??= Math.max(-1, ...(sources.get(index) ?? []).map((link) => columnOf(link.from))) + 1);
  const columns = [];
  boxes.forEach((box, index) => (columns[columnOf(index)] ??= []).push(box));
  return columns;
}

/** Tasks that are not linked fill several short columns, not one tall one. */
function grid(boxes) {
  const rows = Math.max(2, Math.ceil(boxes.length / MOST_GRID_COLUMNS));
  return Object.values(Object.groupBy(boxes, (_, index) => Math.floor(index / rows)));
}

const middle = (box) => box.y + box.height / 2;
const leave = (box) => `M${box.x + box.width} ${middle(box)}H${box.columnEnd}`;
const arrow = (box) => `H${box.x - 1}m-4 -3.5l4 3.5l-4 3.5`;

function curve(start, end) {
  const bend = start.columnEnd + GAP.x / 2 - 3;
  return `${leave(start)}C${bend} ${middle(start)} ${bend} ${middle(end)} ${end.x - 6} ${middle(end)}${arrow(end)}`;
}

/** Beneath the boxes, so as to cross none of them. */
function detour(start, end, lane) {
  const turn = end.x > start.x ? 4 : -4;
  const down = `h3q4 0 4 4V${lane - 4}q0 4 ${turn} 4`;
  const up = `H${end.x - 10 - turn}q${turn} 0 ${turn} -4V${middle(end) + 4}q0 -4 4 -4`;
  return leave(start) + down + up + arrow(end);
}
