// What surrounds every page: navigation, who is logged in, and word of an outage.

import { h } from "../core/dom.js";
import { Live, outage } from "../core/live.js";
import { link, route } from "../core/router.js";
import { logOut, session } from "../core/session.js";
import { otherTheme, switchTheme } from "../core/theme.js";
import { RunPage } from "../run/page.js";
import { empty, iconButton, loaded, muted, notice } from "../ui/basics.js";
import { dialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { askCount, InboxPage, MOST_ASKS } from "./inbox.js";
import { RunsPage } from "./runs.js";
import { WorkersPage } from "./workers.js";
import { WorkflowsPage } from "./workflows.js";

const PAGES = new Map([
  ["runs", { title: "Runs", Page: RunsPage }],
  ["inbox", { title: "Inbox", Page: InboxPage }],
  ["workflows", { title: "Workflows", Page: WorkflowsPage }],
  ["workers", { title: "Workers", Page: WorkersPage }],
]);

export function Shell(_, signal) {
  const me = new Live(signal, "me", { fixed: true });
  const signedIn = (user) => {
    session.role = user.role;
    return h(Frame, { user });
  };
  return () => h("div", null, outageNotice(), loaded(me, signedIn));
}

function outageNotice() {
  const error = outage();
  return error && h("div.outage", null, notice("bad", `${error.message} This page may be out of date; trying again.`));
}

function Frame(_, signal) {
  const asks = new Live(signal, `asks?limit=${MOST_ASKS}`, { every: 2000 });
  return ({ user }) => {
    const { page, id, query } = route();
    const { title = "Not found", Page } = page === "runs" && id
      ? { title: id, Page: RunPage }
      : (PAGES.get(page) ?? {});
    if (document.title !== `${title} · Toolfleet`) document.title = `${title} · Toolfleet`;
    const content = Page ? h(Page, { id, query, asks }) : empty("There is no such page");
    return h(
      "div",
      null,
      topBar(page, user, asks.value ?? []),
      h("main.page", { key: `${page}/${id}`, tabindex: -1, mounted: enter }, content),
      dialog(),
    );
  };
}

function enter(main) {
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

function topBar(current, user, asks) {
  const entry = ([page, { title }]) =>
    h(
      "a",
      { href: link(page), "aria-current": page === current && "page" },
      icon(page),
      title,
      page === "inbox" && asks.length > 0 && h("span.badge", null, askCount(asks)),
    );
  return h(
    "header.top",
    null,
    h("a.brand", { href: link("runs") }, h("img", { src: "icon.svg", alt: "" }), "Toolfleet"),
    h("nav", { "aria-label": "Pages" }, [...PAGES].map(entry)),
    h(
      "div.account",
      null,
      h("span.user", null, user.name, muted(` · ${user.role}`)),
      iconButton("theme", `Switch to ${otherTheme()}`, switchTheme),
      iconButton("leave", "Log out", () => logOut()),
    ),
  );
}
