// Calls to the HTTP API.

import { parse } from "./json.js";
import { queryString } from "./router.js";
import { logOut, session } from "./session.js";

class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, message) {
    super(message);
    this.status = status;
    this.isPassing = status === 0 || status >= 500;
  }
}

export const runPath = (run, part = "", query = {}) =>
  `runs/${encodeURIComponent(run)}${part && `/${part}`}${queryString(query)}`;

export async function request(path, { headers, ...options } = {}) {
  const { token } = session;
  // A view goes on polling until the redraw after logging out has removed it.
  if (!token) throw new ApiError(401, "You are logged out.");
  const authorization = `Bearer ${encodeURI(token)}`;
  const response = await fetch(`api/v1/${path}`, { ...options, headers: { ...headers, authorization } }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && token === session.token) logOut("That token is unknown or has been revoked.");
  // A proxy in between answers in its own way.
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error?.message ?? `The server answered ${response.status}.`);
}

export async function post(path, body = {}) {
  const headers = { "content-type": "application/json" };
  const text = await (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).text();
  return text ? parse(text) : null;
}

/** An id chosen before sending makes it safe to send again when an answer is lost. */
export function newRunId(workflow) {
  const digits = Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) => byte.toString(16).padStart(2, "0"));
  return `${workflow.slice(0, 150)}-${digits.join("")}`;
}
