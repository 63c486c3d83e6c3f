// One step in full: its input and output, every attempt, and an agent's transcript.

import { runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, now, spend, words } from "../core/format.js";
import { Live } from "../core/live.js";
import { here, runLink } from "../core/router.js";
import { facts, loaded, muted, notice, statusPill, tag, time } from "../ui/basics.js";
import { icon } from "../ui/icons.js";
import { failure, json, labelled, log } from "../ui/value.js";
import { progressText } from "./graph.js";
import { parentPath } from "./tasks.js";
import { transcript } from "./transcript.js";

export function StepPanel({ run, path, feed }, signal) {
  const detail = new Live(signal, runPath(run, "step", { path }));
  // Its values may be large, so only an agent, whose transcript grows, is read again for the steps beneath it.
  const concerns = (other) => other === path || (detail.value?.step.kind === "agent" && parentPath(other) === path);
  feed.listen(signal, (event) => event.type === "step" && (!detail.value || concerns(event.path)) && detail.refresh());
  return ({ steps }) =>
    h(
      "section.card.inspector",
      { "aria-label": "Step", mounted: reveal },
      h(
        "header",
        null,
        h("h2", null, path),
        detail.value && statusPill(detail.value.step.status),
        h("a.button.plain", { href: here({ step: null }), "aria-label": "Close the step" }, icon("close")),
      ),
      h("div.card-body", null, loaded(detail, (found) => body(found, feed.speech, steps))),
    );
}

/** In a narrow window the panel is below the timeline, and would open out of sight. */
function reveal(panel) {
  if (panel.getBoundingClientRect().top > innerHeight * 0.8) panel.scrollIntoView();
}

function body({ step, input, output, result, attempts, transcript: entries }, speech, steps) {
  const { progress } = steps.find(({ path }) => path === step.path) ?? step;
  const isDone = step.status === "succeeded";
  const conversation = h("a", { href: here({ step: parentPath(step.path) }) }, "Its agent's transcript");
  return [
    facts({
      Kind: [step.kind, " ", step.target && h("code", null, step.target)],
      Began: step.started_at && time(step.started_at),
      Duration: step.started_at && duration((step.ended_at ?? now()) - step.started_at),
      "Waits for": !step.ended_at && step.waits_for && words(step.waits_for),
      Progress: progress && progressText(progress),
      Tokens: step.usage && spend(step.usage),
      "Child run": step.child_run && h("a", { href: runLink(step.child_run) }, step.child_run),
      Conversation: step.kind === "turn" && conversation,
    }),
    step.reused && reuse(step.reused),
    step.compensated && notice("calm", "This step was compensated."),
    step.error && failure(step.error),
    step.kind === "agent" && labelled("Transcript", transcript(entries, speech.drafts(step.path))),
    input !== null && labelled("Input", json(input)),
    isDone && labelled("Output", json(output)),
    isDone && h(Result, { output, result }),
    step.attempts > 0 &&
    labelled(
      "Attempts",
      attempts.map((each) => attempt(each, step.error)),
      step.attempts > attempts.length && running(step),
    ),
  ];
}

/** Shown only where the task's `outputs` made a difference. The values may be large, so they are compared once. */
function Result() {
  let compared = {};
  return ({ output, result }) => {
    if (compared.result !== result) compared = { result, differs: JSON.stringify(result) !== JSON.stringify(output) };
    return compared.differs && labelled("Result, before outputs", json(result));
  };
}

function reuse({ run, path, input_differed }) {
  const source = h("a", { href: runLink(run, { step: path }) }, `${run} / ${path}`);
  return notice(
    "calm",
    h("p", null, "Its result was taken from ", source, input_differed ? ", whose input differed." : "."),
  );
}

const attemptHead = (number, verdict, status, ...rest) =>
  h("header", null, h("strong", null, `#${number}`), h("span.pill", { "data-status": status }, verdict), rest);

/** `shown` is the step's own error, which is usually that of its last attempt. */
function attempt({ number, verdict, worker, queued_at, started_at, ended_at, error, adopted, log: printed }, shown) {
  const times = `queued ${duration(started_at - queued_at)} · ran ${duration(ended_at - started_at)} · ${worker}`;
  return h(
    "div.attempt",
    null,
    attemptHead(number, verdict, error ? "failed" : verdict, adopted && tag("adopted"), muted(times)),
    error && (error.message !== shown?.message || error.traceback !== shown.traceback) && failure(error),
    printed && log(printed),
  );
}

const running = (step) =>
  h(
    "div.attempt",
    null,
    attemptHead(step.attempts, "running", "running", muted(`for ${duration(now() - step.claimed_at)}`)),
  );
