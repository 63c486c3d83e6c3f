// What every attempt printed or failed with, child runs included.

import { runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { Live } from "../core/live.js";
import { runLink } from "../core/router.js";
import { button, empty, loaded, muted } from "../ui/basics.js";
import { failure, log } from "../ui/value.js";

const PAGE = 50;
/** Reading the logs may walk every step, so those of a larger run are read again only when asked. */
const MOST_STEPS_FOLLOWED = 1000;

export function Logs({ run, feed }, signal) {
  let offset = 0;
  // One more than is shown tells whether there is a next page.
  const path = () => runPath(run.id, "logs", { offset, limit: PAGE + 1 });
  const logs = new Live(signal, path());
  let isFollowed = true;
  // A child run's steps come with no event here, but its end does.
  feed.listen(signal, (event) => isFollowed && event.type === "step" && logs.refresh());

  function entry(each) {
    const name = each.run === run.id ? each.path : `${each.run} / ${each.path}`;
    return h(
      "div.attempt",
      { key: `${name}#${each.attempt}` },
      h(
        "header",
        null,
        h("a", { href: runLink(each.run, { step: each.path, tab: "logs" }) }, name),
        muted(`attempt ${each.attempt}`),
      ),
      each.error && failure(each.error),
      each.log && log(each.log),
    );
  }

  const list = (all) => [
    all.length ? all.slice(0, PAGE).map(entry) : empty("No attempt has printed anything or failed"),
    h(
      "div.actions",
      null,
      offset > 0 && button("Previous", () => (offset = Math.max(0, offset - PAGE))),
      all.length > PAGE && button("Next", () => (offset += PAGE)),
      !isFollowed && button("Read again", () => logs.refresh()),
    ),
  ];
  return (props) => {
    logs.follow(path());
    isFollowed = props.run.step_count <= MOST_STEPS_FOLLOWED;
    return h("div.card-body", null, loaded(logs, list));
  };
}
