// What models have said so far, gathered from a run's events. A transcript holds only replies that are complete.

import { parentPath } from "./tasks.js";

const MOST_AGENTS = 500;

export class Speech {
  /** For each agent step, by path: its turns, by path, each {status, attempts: Map of {text, withdrawn}}. */
  #agents = new Map();

  hear({ type, path, attempt, text, status }) {
    if (!/\/turn-\d+$/.test(path ?? "")) return;
    const turn = this.#turn(path);
    if (type === "step") turn.status = status;
    if (type === "text") turn.attempts.set(attempt, { text: (turn.attempts.get(attempt)?.text ?? "") + text });
    if (type === "withdrawn" && turn.attempts.has(attempt)) turn.attempts.get(attempt).withdrawn = true;
  }

  /** Each is {text, withdrawn, status, repliesSince}: the last counts the replies from its own turn on. */
  drafts(agent) {
    const turns = [...(this.#agents.get(agent)?.values() ?? [])];
    return turns.flatMap(({ status, attempts }, index) => {
      const repliesSince = turns.slice(index).filter((turn) => turn.status === "succeeded").length;
      return [...attempts.values()].map((said) => ({ ...said, status, repliesSince }));
    });
  }

  #turn(path) {
    const agent = parentPath(path);
    if (!this.#agents.has(agent)) this.#agents.set(agent, new Map());
    if (this.#agents.size > MOST_AGENTS) this.#agents.delete(this.#agents.keys().next().value);
    const turns = this.#agents.get(agent);
    if (!turns.has(path)) turns.set(path, { attempts: new Map() });
    return turns.get(path);
  }
}
