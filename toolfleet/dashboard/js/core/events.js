// A run's server-sent events. They are read with fetch, because EventSource cannot send a token.

import { request, runPath } from "./api.js";

const RECONNECT = 1000;

/** Calls `hear` with each batch of events after the id `after`. `endedAt()` is when the run ended, if it has. */
export async function followEvents(run, after, signal, { hear, endedAt }) {
  let heardEnd;
  while (!signal.aborted) {
    // A browser opens only six connections to a server, so a hidden tab gives its own back.
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    try {
      // A retry reopens a run, so one end is not always the last.
      const end = endedAt();
      if (!document.hidden && (!end || end !== heardEnd)) {
        const either = AbortSignal.any([signal, hidden.signal]);
        for await (const lines of batches(await request(runPath(run, "events", { after }), { signal: either }))) {
          const events = lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
          after = events.at(-1)?.id ?? after;
          if (lines.includes("event: end")) heardEnd = end;
          hear(events);
        }
      }
    } catch {
      // The page's other reads report an outage, and the next connection resumes at `after`.
    }
    hidden.abort();
    await new Promise((done) => setTimeout(done, RECONNECT));
  }
}

async function* batches(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield lines;
  }
}
