// The dialogs in which a person answers a step.

import { post, runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { field, openDialog } from "./dialog.js";
import { schemaForm } from "./schema-form.js";

const ANSWERS = {
  approval: [approve, reject],
  question: [answer, reject],
  budget: [topUp],
  doubt: [recordOutput, runAgain, giveUp],
  undo: [recordOutput, runAgain, giveUp],
};

/** Each is {verb, label, tone, open}. `subject()` shows what is answered, and `gone` aborts once that has changed. */
export function answersTo(reason, subject, gone) {
  return (ANSWERS[reason.kind] ?? []).map((make, index) => {
    const { verb, label, tone, run = reason.run, form, read } = make(reason);
    const send = (fields) => {
      // After a retry, the same step could wait with a call that this person has not seen.
      if (gone.aborted) throw new Error("This step no longer waits as it is shown here. Close this and look again.");
      return post(runPath(run, verb), { step: reason.path, ...read(fields) });
    };
    const open = () =>
      openDialog({
        title: `${label}: ${reason.path}`,
        confirm: label,
        tone,
        body: () => [h("p.muted", null, `In run ${reason.run}`), subject(), form?.()],
        send,
      });
    return { verb, label, tone: index === 0 ? "primary" : undefined, open };
  });
}

function approve({ answer_schema }) {
  const output = answer_schema && schemaForm("Answer", answer_schema);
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
  const { form, read } = amountForm(["tokens", "usd"].filter((unit) => flags.includes(`--${unit}`)));
  return { verb: "top-up", label: "Top up", run, form, read: (fields) => ({ step, ...read(fields) }) };
}

export function amountForm(units) {
  const amount = (label, name, step) =>
    units.includes(name) && field(label, h("input", { name, type: "number", min: 0, step }));
  return {
    form: () => [amount("Tokens to add", "tokens", 1), amount("Dollars to add", "usd", "any")],
    read: ({ tokens = 0, usd = 0 }) => ({ tokens: Number(tokens), usd: Number(usd) }),
  };
}

function recordOutput() {
  const output = schemaForm("Output", null);
  const form =
    () => [h("p", null, "The effect did happen. The run goes on with this as the call's output."), output.view()];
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
