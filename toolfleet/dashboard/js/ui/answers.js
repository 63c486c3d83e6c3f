// The dialogs in which a person answers a step.

import { post, runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { openDialog, field } from "./dialog.js";
import { schemaForm } from "./schema-form.js";

const ANSWERS = {
  approval: [approve, reject],
  question: [answer, reject],
  budget: [topUp],
  doubt: [recordOutput, runAgain, giveUp],
  undo: [recordOutput, runAgain, giveUp],
};

/** Each is {verb, label, tone, open}. `subject()` shows what is being answered. */
export function answersTo(reason, subject) {
  return (ANSWERS[reason.kind] ?? []).map((make, index) => {
    const { verb, label, tone, run = reason.run, form, read } = make(reason);
    const open = () =>
      openDialog({
        title: `${label}: ${reason.path}`,
        confirm: label,
        tone,
        body: () => [h("p.muted", null, `In run ${reason.run}`), subject(), form?.()],
        send: (fields) => post(runPath(run, verb), { step: reason.path, ...read(fields) }),
      });
    return { verb, label, tone: index === 0 ? "primary" : undefined, open };
  });
}

/** Made at first use, since the answers are listed on every redraw and most are never opened. */
function lazyForm(label, schema) {
  let form;
  const made = () => (form ??= schemaForm(label, schema));
  return { view: () => made().view(), read: () => made().read() };
}

function approve({ answer_schema }) {
  const output = answer_schema && lazyForm("Answer", answer_schema);
  return { verb: "approve", label: "Approve", form: output?.view, read: () => ({ output: output?.read() }) };
}

function reject() {
  const form = () => field("Reason", h("textarea", { name: "reason", rows: 2 }), "Optional. An agent is told it.");
  return { verb: "reject", label: "Reject", tone: "danger", form, read: ({ reason }) => ({ reason }) };
}

function answer() {
  const form = () => field("Your answer", h("textarea", { name: "text", rows: 3, required: true }));
  return { verb: "answer", label: "Answer", form, read: ({ text }) => ({ text }) };
}

/** The budget may belong to an enclosing step or run. The command that clears the reason names it and its units. */
function topUp({ command }) {
  const [, , run, ...flags] = command.replaceAll("'", "").split(" ");
  const step = flags.includes("--step") ? flags.at(-1) : `${run}/`;
  const amount = (name, step) => h("input", { name, type: "number", min: 0, step });
  const form = () => [
    flags.includes("--tokens") && field("Tokens to add", amount("tokens", 1)),
    flags.includes("--usd") && field("Dollars to add", amount("usd", "any")),
  ];
  const read = ({ tokens = 0, usd = 0 }) => ({ step, tokens: Number(tokens), usd: Number(usd) });
  return { verb: "top-up", label: "Top up", run, form, read };
}

function recordOutput() {
  const output = lazyForm("Output", null);
  const form = () => [h("p", null, "The effect did happen. The run goes on with this as the call's output."), output.view()];
  return { verb: "resolve", label: "Record its output", form, read: () => ({ how: "output", output: output.read() }) };
}

function runAgain() {
  const form = () => h("p", null, "The call is made again. If its effect did happen, it may now happen twice.");
  return { verb: "resolve", label: "Run it again", tone: "danger", form, read: () => ({ how: "retry" }) };
}

function giveUp() {
  const form = () => h("p", null, "The step fails, and the call is not made again.");
  return { verb: "resolve", label: "Fail the step", tone: "danger", form, read: () => ({ how: "fail" }) };
}
