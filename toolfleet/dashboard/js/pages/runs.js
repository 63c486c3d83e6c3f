// The list of runs. Its filters live in the address, so that a view can be shared.

import { h } from "../core/dom.js";
import { count, dollars, duration, now, tokens } from "../core/format.js";
import { Live } from "../core/live.js";
import { here, link, queryString, runLink } from "../core/router.js";
import { empty, loaded, muted, pageHead, statusMark, statusPill, table, tag, time } from "../ui/basics.js";

const COLUMNS = [
  { title: "Run", cell: name },
  { title: "Status", cell: (run) => statusPill(run.status) },
  { title: "Workflow", kind: "extra", cell: (run) => [muted(`${run.project} / `), run.workflow] },
  { title: "Started", kind: "number", cell: (run) => time(run.created_at) },
  { title: "Duration", kind: "number extra", cell: (run) => duration((run.ended_at ?? now()) - run.created_at) },
  { title: "Tokens", kind: "number extra", cell: ({ usage }) => (tokens(usage) ? count(tokens(usage)) : muted("–")) },
  { title: "Cost", kind: "number extra", cell: ({ usage }) => (usage.usd ? dollars(usage.usd) : muted("–")) },
];

const runsPath = ({ workflow, status, search, cursor }) =>
  `runs${queryString({ workflow, status, search: search?.trim(), cursor })}`;
const countsPath = ({ workflow }) => `counts${queryString({ workflow })}`;
const filtered = (changes) => here({ ...changes, cursor: null });

export function RunsPage({ query }, signal) {
  const page = new Live(signal, runsPath(query), { every: 1500 });
  const counts = new Live(signal, countsPath(query), { every: 1500 });
  const workflows = new Live(signal, "workflows");
  return ({ query }) => {
    page.follow(runsPath(query));
    counts.follow(countsPath(query));
    return h(
      "div.stack",
      null,
      pageHead("Runs", filters(query, workflows.value ?? [])),
      counts.value && tiles(counts.value, query.status),
      h("section.card", { "aria-label": "Runs" }, loaded(page, (found) => list(found, query))),
    );
  };
}

function filters({ workflow = "", search = "" }, workflows) {
  const names = new Set(["", ...workflows.map((each) => `${each.project}/${each.id}`), workflow]);
  const change = (name) => (event) => location.replace(filtered({ [name]: event.target.value }));
  const label = "Search by run id";
  return h(
    "div.actions",
    { role: "search" },
    h("input", { type: "search", placeholder: label, "aria-label": label, value: search, oninput: change("search") }),
    h(
      "select",
      { "aria-label": "Workflow", value: workflow, onchange: change("workflow") },
      [...names].map((name) => h("option", { key: name, value: name }, name || "All workflows")),
    ),
  );
}

function tiles(counts, chosen) {
  const total = Object.values(counts).reduce((sum, each) => sum + each, 0);
  const tile = ([status, number]) =>
    h(
      "a.tile",
      { href: filtered({ status }), "aria-current": status === chosen && "true" },
      h("span", null, status && statusMark(status), status ?? "all"),
      h("strong", null, count(number)),
    );
  return h("nav.tiles", { "aria-label": "Status" }, [[undefined, total], ...Object.entries(counts)].map(tile));
}

function list({ runs, next }, query) {
  if (!runs.length) {
    if (Object.keys(query).length) return empty("No run matches", h("a", { href: link("runs") }, "Clear the filters"));
    return empty("No runs yet", "Start one from ", h("a", { href: link("workflows") }, "Workflows"), ".");
  }
  const pager = h(
    "footer.pager",
    null,
    query.cursor && h("a.button", { href: filtered({}) }, "Newest"),
    next && h("a.button", { href: here({ cursor: next }), onclick: () => scrollTo(0, 0) }, "Older"),
  );
  return [table(COLUMNS, runs, (run) => run.id), (next || query.cursor) && pager];
}

function name(run) {
  const marks = { mock: run.mock, child: run.parent, fork: run.forked_from, scheduled: run.scheduled_at };
  return [
    h("a.name", { href: runLink(run.id) }, run.id),
    Object.keys(marks).filter((mark) => marks[mark]).map(tag),
    run.status === "failed" && run.error && h("div.aside", null, run.error.message.slice(0, 200)),
  ];
}
