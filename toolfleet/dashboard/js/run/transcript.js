// An agent's conversation, with the reply that is still arriving and the text that was withdrawn.

import { h } from "../core/dom.js";
import { spend } from "../core/format.js";
import { muted, tag } from "../ui/basics.js";
import { log, prose } from "../ui/value.js";

const FINISHES = { length: "cut off", filtered: "filtered" };

export function transcript(entries, drafts) {
  const replies = entries.filter((entry) => entry.role === "model");
  // Counted from the end, since a memory's exchanges may open the conversation.
  const withdrawn = Map.groupBy(
    drafts.filter((draft) => draft.withdrawn),
    (draft) => replies[replies.length - draft.repliesSince],
  );
  const withdrawnBefore = (entry) => (withdrawn.get(entry) ?? []).map(withdrawnMessage);
  const latest = drafts.at(-1);
  return h(
    "div.transcript",
    null,
    entries.map((entry, index) => [withdrawnBefore(entry), MESSAGES[entry.role](entry, entries[index - 1])]),
    withdrawnBefore(undefined),
    latest && isArriving(latest, entries, replies) &&
      message("arriving", ["Model", muted("writing…")], prose(latest.text)),
  );
}

/** Events run ahead of the transcript, so a draft stays until its reply has been read. */
function isArriving({ text, withdrawn, status }, entries, replies) {
  if (withdrawn || status === "cancelled" || entries.at(-1)?.role === "model") return false;
  return status !== "succeeded" || !replies.some((reply) => reply.text?.endsWith(text));
}

const message = (role, head, ...body) => h("div.message", { "data-role": role }, h("header", null, head), body);

const withdrawnMessage = ({ text }) =>
  message("withdrawn", ["Model", tag("withdrawn"), muted("its attempt was not kept")], h("del", null, prose(text)));

const MESSAGES = {
  user: ({ text }) => message("user", "Prompt", prose(text)),
  model: ({ text, calls = [], finish, spend: spent, model }) =>
    message(
      "model",
      [
        model || "Model",
        FINISHES[finish] && tag(FINISHES[finish]),
        spent && muted(spend({ input_tokens: 0, output_tokens: 0, ...spent })),
      ],
      text && prose(text),
      calls.map((call) => h("div.call", null, h("code", null, call.name), log(call.arguments))),
    ),
  tools: ({ results }, reply) =>
    results.map(({ content, failed }, index) =>
      message(failed ? "failed" : "tools", [
        failed ? "Failure of" : "Result of",
        h("code", null, reply?.calls?.[index]?.name),
      ], log(content))
    ),
};
