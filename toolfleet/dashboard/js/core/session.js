// Who is logged in, and what their role allows. The server checks again; this only decides what to offer.

import { redraw } from "./dom.js";

const KEY = "toolfleet.token";
const VERBS = {
  producer: ["start", "signal"],
  approver: ["approve", "reject", "answer", "resolve", "top-up"],
};

export const session = { token: sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY), notice: "", role: null };

export function logIn(token, { stay = false } = {}) {
  logOut();
  session.token = token;
  (stay ? localStorage : sessionStorage).setItem(KEY, token);
}

export function logOut(notice = "") {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  Object.assign(session, { token: null, role: null, notice });
  redraw();
}

export const may = (verb) => session.role === "admin" || Boolean(VERBS[session.role]?.includes(verb));
