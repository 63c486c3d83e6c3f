// What a person can do to a run as a whole. Each says what will happen before it does.

import { newRunId, post, runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { runLink } from "../core/router.js";
import { may } from "../core/session.js";
import { amountForm } from "../ui/answers.js";
import { muted } from "../ui/basics.js";
import { field, openDialog } from "../ui/dialog.js";
import { schemaForm } from "../ui/schema-form.js";
import { labelled } from "../ui/value.js";
import { forecast } from "./replay.js";
import { outline, stepsByTask } from "./tasks.js";

const COMMANDS = [
  { verb: "signal", label: "Signal", applies: (run) => !run.ended_at, ask: signal },
  { verb: "pause", label: "Pause", applies: (run) => !run.ended_at && run.status !== "paused", ask: pause },
  { verb: "resume", label: "Resume", applies: (run) => run.status === "paused", ask: resume },
  { verb: "cancel", label: "Cancel", applies: (run) => !run.ended_at, ask: cancel },
  { verb: "top-up", label: "Top up", applies: (run) => run.error?.kind === "budget", ask: topUp },
  {
    verb: "retry",
    label: "Retry",
    applies: (run) => ["failed", "cancelled"].includes(run.status) && !run.parent,
    ask: retry,
  },
  { verb: "fork", label: "Fork", applies: (run) => run.ended_at, ask: fork },
];

/** `tree` is the live read of the steps, so that an open forecast stays true. */
export function commands(run, definition, tree) {
  const open = ({ verb, label, ask }) => {
    const { read, then, ...rest } = ask({ run, definition, tree });
    const send = async (fields) => {
      await post(runPath(run.id, verb), read?.(fields));
      then?.();
    };
    openDialog({ title: `${label} ${run.id}`, confirm: `${label} run`, send, ...rest });
  };
  const offered = COMMANDS.filter(({ verb, applies }) => may(verb) && applies(run));
  return offered.map((command) =>
    h("button", { key: command.verb, type: "button", onclick: () => open(command) }, command.label)
  );
}

const says = (text) => () => h("p", null, text);

function pause() {
  return { body: says("Calls that are running finish. No new step begins until the run is resumed.") };
}

function resume() {
  return { body: says("The run goes on from where it was paused.") };
}

function cancel() {
  const text = "Running steps are stopped, and finished tasks that have a compensation are undone, latest first.";
  return { tone: "danger", body: says(text) };
}

function signal({ definition }) {
  const awaited = [...outline(definition.tasks)].map(({ task }) => task.wait_for).filter((name) =>
    name && !name.includes("{{")
  );
  const payload = schemaForm("Payload", null);
  const body = () => [
    field(
      "Signal name",
      h("input", { name: "name", required: true, list: "signals" }),
      "It is kept until a wait takes it.",
    ),
    h("datalist", { id: "signals" }, [...new Set(awaited)].map((name) => h("option", null, name))),
    payload.view(),
  ];
  return { confirm: "Send signal", body, read: ({ name }) => ({ name: name.trim(), payload: payload.read() }) };
}

function topUp() {
  const { form, read } = amountForm(["tokens", "usd"]);
  return {
    confirm: "Top up",
    body: () => [h("p", null, "The budget that failed this run is raised. Then retry it."), form()],
    read,
  };
}

function retry({ definition, tree }) {
  const text =
    "The run goes on with its own definition. Each step that succeeded and was not compensated keeps its result.";
  return { body: () => [h("p", null, text), outlook(forecast(definition, tree.value))] };
}

function fork({ run, definition, tree }) {
  const id = newRunId(run.workflow);
  const names = [...outline(definition.tasks)].map(({ task }) => task.id);
  const steps = stepsByTask(tree.value);
  let task = names.findLast((name) => steps.get(name)?.status === "failed") ?? names[0];
  const body = () => [
    h(
      "p",
      null,
      "A new run begins with the same input, and keeps the results of the tasks before this one in the file.",
    ),
    field(
      "Fork from",
      h(
        "select",
        { value: task, onchange: (event) => (task = event.target.value) },
        names.map((name) => h("option", null, name)),
      ),
    ),
    outlook(forecast(definition, tree.value, task)),
    h(
      "p.muted",
      null,
      "The fork uses the definition that is deployed now, whose tasks may differ from these. ",
      "A call whose idempotency key already has a result takes that result.",
    ),
  ];
  return { body, read: () => ({ task, id }), then: () => location.assign(runLink(id)) };
}

function outlook({ again, kept, unreached }) {
  const item = ({ id, note }) => h("li", null, h("code", null, id), note && muted(` ${note}`));
  const group = (title, status, tasks) =>
    tasks.length > 0 &&
    labelled(title, h("ul.outlook", { "aria-label": title, "data-status": status }, tasks.map(item)));
  return [
    group("Runs again", "waiting", again),
    group("Runs if reached", "pending", unreached),
    group("Kept", "succeeded", kept),
  ];
}
