// Line icons on a grid of 16. Each status has a shape of its own, so colour is never the only sign.

import { h } from "../core/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS = {
  succeeded: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  failed: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  cancelled: `${RING}M3.7 12.3l8.6-8.6`,
  skipped: `${RING}M5.5 8h5`,
  paused: `${RING}M6.5 6v4M9.5 6v4`,
  waiting: `${RING}M8 4.8V8l2.2 1.4`,
  queued: `${RING}M5.3 8h.01M8 8h.01M10.7 8h.01`,
  in_doubt: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5h.01",
  running: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  pending: RING,
  runs: "M2.5 4h7M5.5 8h8M2.5 12h6",
  inbox: "M2 9l1.8-5.5h8.4L14 9v3.5H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  workflows: "M2 2.5h4.5v4H2zM9.5 9.5H14v4H9.5zM4.25 6.5v3a2 2 0 0 0 2 2H9.5",
  workers: "M2.5 2.5h11v4.5h-11zM2.5 9h11v4.5h-11zM5 4.75h.01M5 11.25h.01",
  theme: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a4.7 4.7 0 0 0 7 7",
  leave: "M6.5 2.5h-4v11h4M6.5 8h7M11 5.5L13.5 8 11 10.5",
  fold: "M6 4l4 4-4 4",
  close: "M4 4l8 8M12 4l-8 8",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true", "data-icon": name }, h("path", { d: PATHS[name] }));
