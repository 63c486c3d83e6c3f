// Addresses of the form `#/page/id?name=value`.

export function queryString(query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value || value === 0)).toString();
  return text && `?${text}`;
}

/** Unlike decodeURIComponent, this does not throw on an address that was cut short. */
const decoded = (text) => new URLSearchParams(`text=${text.replaceAll("+", "%2B")}`).get("text");

export function route() {
  const [, page, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/);
  return { page: page || "runs", id: decoded(id), query: Object.fromEntries(new URLSearchParams(query)) };
}

export const link = (page, query = {}) => `#/${page}${queryString(query)}`;

export const runLink = (run, query) => link(`runs/${encodeURIComponent(run)}`, query);

/** This page, with part of its query changed. */
export function here(changes) {
  return location.hash.split("?")[0].replace(/^#?$/, "#/") + queryString({ ...route().query, ...changes });
}

/** A login link's token. It leaves the address, and so the history, at once. */
export function takeToken() {
  const token = decoded(location.hash.match(/^#token=(.*)$/)?.[1] ?? "");
  if (token) history.replaceState(null, "", link("runs"));
  return token;
}
