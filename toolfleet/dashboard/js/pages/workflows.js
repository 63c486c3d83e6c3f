// What is deployed, and the form that starts a run.

import { newRunId, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { Live } from "../core/live.js";
import { link, runLink } from "../core/router.js";
import { may } from "../core/session.js";
import { button, empty, loaded, muted, pageHead, table, tag, time } from "../ui/basics.js";
import { checkbox, field, openDialog } from "../ui/dialog.js";
import { schemaForm } from "../ui/schema-form.js";

const fullName = ({ project, id }) => `${project}/${id}`;

const COLUMNS = [
  { title: "Workflow", cell: name },
  { title: "Schedule", cell: schedule },
  { title: "Triggers", kind: "extra", cell: triggers },
  { title: "Profile", kind: "extra", cell: (workflow) => workflow.profile },
  { title: "Deployed", kind: "number extra", cell: (workflow) => time(workflow.deployed_at) },
];
const START = { title: "Action", kind: "number", cell: (workflow) => button("Start", () => openStart(workflow)) };

export function WorkflowsPage(_, signal) {
  const workflows = new Live(signal, "workflows", { every: 5000 });
  const list = (all) =>
    all.length
      ? table(may("start") ? [...COLUMNS, START] : COLUMNS, all, fullName)
      : empty("Nothing is deployed", "Deploy a project with ", h("code", null, "toolfleet deploy PATH"));
  return () => h("div.stack", null, pageHead("Workflows"), h("section.card", null, loaded(workflows, list)));
}

function name(workflow) {
  return [
    h("a.name", { href: link("runs", { workflow: fullName(workflow) }) }, muted(`${workflow.project} / `), workflow.id),
    workflow.version && tag(workflow.version),
    workflow.description && h("div.aside", { title: workflow.description }, workflow.description),
  ];
}

function schedule({ cron, timezone, next_run_at }) {
  if (!cron) return muted("–");
  return [h("code", null, cron), h("div.aside", null, timezone, next_run_at && [" · next ", time(next_run_at)])];
}

function triggers({ signals, webhooks }) {
  const line = (kind, text) => h("div", null, muted(`${kind} `), h("code", null, text));
  const lines = [
    ...signals.map((name) => line("signal", name)),
    ...webhooks.map((slug) => line("webhook", `/hooks/${slug}`)),
  ];
  return lines.length ? lines : muted("–");
}

function openStart(workflow) {
  const input = schemaForm("Input", workflow.input_schema);
  const ownId = newRunId(workflow.id);
  const body = () => [
    workflow.description && h("p.muted", null, workflow.description),
    input.view(),
    h(
      "details",
      null,
      h("summary", null, "Run id and mocks"),
      h(
        "div.stack",
        null,
        field("Run id", h("input", { name: "id", placeholder: ownId }), "The same id is the same run."),
        checkbox("Use mocks in place of tools and models", "mock"),
        field("Scenario", h("input", { name: "scenario" }), "Optional. A run with a scenario is mocked."),
      ),
    ),
  ];

  async function send(fields) {
    const [id, scenario] = [fields.id.trim() || ownId, fields.scenario.trim() || undefined];
    const mock = Boolean(fields.mock || scenario);
    await post(`workflows/${encodeURIComponent(fullName(workflow))}/runs`, { input: input.read(), id, mock, scenario });
    location.assign(runLink(id));
  }

  openDialog({ title: `Start ${workflow.id}`, confirm: "Start run", body, send });
}
