// Addresses of the form `#/page/id?name=value`.

export function queryString(query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value || value === 0)).toString();
  return text && `?${text}`;
}

export function route() {
  const [, page, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/);
  const decoded = new URLSearchParams(`id=${id.replaceAll("+", "%2B")}`).get("id");
  return { page: page || "runs", id: decoded, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const link = (page, query = {}) => `#/${page}${queryString(query)}`;

export const runLink = (run, query) => link(`runs/${encodeURIComponent(run)}`, query);

/** This page, with part of its query changed. */
export function here(changes) {
  return location.hash.split("?")[0].replace(/^#?$/, "#/") + queryString({ ...route().query, ...changes });
}

/** A login link's token. It leaves the address, and so the history, at once. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", link("runs"));
  return token;
}
