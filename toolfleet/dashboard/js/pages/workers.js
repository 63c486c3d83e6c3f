// The fleet's processes and queues.

import { h } from "../core/dom.js";
import { count, duration, now } from "../core/format.js";
import { Live } from "../core/live.js";
import { card, empty, loaded, meter, muted, notice, pageHead, table, tag } from "../ui/basics.js";

/** A user's queue is two, so that a worker without a sandbox can leave one alone. */
const usersName = (queue) => queue.replace(/\.sandbox$/, "");

const HOST = { title: "Host", kind: "extra", cell: (member) => [member.host, muted(` · pid ${member.pid}`)] };
const UPTIME = { title: "Up for", kind: "number", cell: (member) => duration(now() - member.started_at) };

const WORKERS = [
  { title: "Worker", cell: ({ id, trouble }) => [h("span.name", null, id), trouble && notice("bad", trouble)] },
  HOST,
  { title: "Queues", kind: "extra", cell: (worker) => queuesOf(worker).map(tag) },
  { title: "Sandbox", kind: "extra", cell: (worker) => worker.sandbox },
  {
    title: "Busy slots",
    cell: ({ busy, slots }) => h("span.load", null, meter("Busy", slots, busy), `${busy} of ${slots}`),
  },
  UPTIME,
];
const SCHEDULERS = [{ title: "Scheduler", cell: ({ id }) => h("span.name", null, id) }, HOST, UPTIME];
const QUEUES = [
  { title: "Queue", cell: queueName },
  { title: "Waiting", kind: "number", cell: ({ waiting }) => count(waiting) },
  { title: "Oldest", kind: "number", cell: (queue) => (queue.waiting ? duration(queue.oldest_seconds) : muted("–")) },
  {
    title: "Workers",
    kind: "number",
    cell: ({ workers }) => workers || h("span.pill", { "data-status": "failed" }, "none"),
  },
];

/** An `engine.` queue exists only for taking over a dead worker's containers. */
function queuesOf(worker) {
  return [...new Set(worker.queues.filter((queue) => !queue.startsWith("engine.")).map(usersName))];
}

function queueName({ name }) {
  return [h("span.name", null, usersName(name)), name !== usersName(name) && tag("sandboxed calls")];
}

export function WorkersPage(_, signal) {
  const members = new Live(signal, "members", { every: 2000 });
  const queues = new Live(signal, "queues", { every: 2000 });
  const queueTable = (all) => (all.length ? table(QUEUES, all, (queue) => queue.name) : empty("No queue is in use"));
  return () =>
    h(
      "div.stack",
      null,
      pageHead("Workers and queues"),
      card("Workers", loaded(members, processes("worker", WORKERS, "No tool call or model turn runs"))),
      card("Queues", loaded(queues, queueTable)),
      card("Schedulers", loaded(members, processes("scheduler", SCHEDULERS, "No timer or schedule fires"))),
    );
}

const processes = (role, columns, consequence) => (members) => {
  const alive = members.filter((member) => member.role === role);
  if (alive.length) return table(columns, alive, (member) => member.id);
  return empty(`No ${role} is running`, `${consequence} until you start `, h("code", null, `toolfleet ${role}`));
};
