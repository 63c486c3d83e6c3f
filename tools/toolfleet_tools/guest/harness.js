// Runs one call of a TypeScript tool, in the supervisor's child. It is JavaScript so that no start has to compile it.

const { valueBytes, preload } = JSON.parse(Deno.args[0]);
const LONGEST_TEXT = 2 ** 16;
const encoder = new TextEncoder();
const decoder = new TextDecoder();
const { parse, stringify } = JSON;
const { exit } = Deno;
const replies = Deno.openSync("/dev/fd/3", { write: true });

class PermanentError extends Error {
  name = "PermanentError";
}
class RetryableError extends Error {
  name = "RetryableError";
}
class NotATool extends Error {}
Object.assign(globalThis, { PermanentError, RetryableError });
BigInt.prototype.toJSON = function () {
  return JSON.rawJSON(String(this));
};

function write(bytes) {
  for (let done = 0; done < bytes.length;) done += replies.writeSync(bytes.subarray(done));
}

function readRequest() {
  let bytes = new Uint8Array(2 ** 16);
  let size = Deno.stdin.readSync(bytes) ?? exit(0);
  let start = bytes.indexOf(10) + 1;
  const lengths = decoder.decode(bytes.subarray(0, start)).split(" ").map(Number);
  const total = lengths.reduce((sum, length) => sum + length, start);
  if (total > bytes.length) bytes = new Uint8Array(bytes.buffer.transfer(total));
  while (size < total) size += Deno.stdin.readSync(bytes.subarray(size)) ?? exit(0);
  return lengths.map((length) => decoder.decode(bytes.subarray(start, start += length)));
}

function pack({ ending, message = "", traceback = "", output = "", state = "" }) {
  const header = { ending, message: message.slice(0, LONGEST_TEXT), traceback: traceback.slice(0, LONGEST_TEXT) };
  const parts = [stringify(header), output, state].map((part) => encoder.encode(part));
  const size = Math.max(parts[1].length, parts[2].length);
  if (size > valueBytes) {
    const message = `The tool's result is ${size} bytes, and the limit is ${valueBytes}.`;
    return pack({ ending: "bad_output", message });
  }
  return [encoder.encode(`${parts.map((part) => part.length).join(" ")}\n`), ...parts];
}

function reply(outcome) {
  pack(outcome).forEach(write);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000); // The supervisor ends it.
  exit(0);
}

// Refuses what JSON.stringify would turn into {}, or drop, without a word.
function checked(key, value) {
  // In plain digits, the next tool would take it for an exact integer.
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) return JSON.rawJSON(value.toExponential());
  const refuse = (fault) => {
    throw new TypeError(`${key ? `"${key}"` : "it"} ${fault}`);
  };
  if (typeof value === "string" && !value.isWellFormed()) refuse("holds half of a character, a lone surrogate");
  if (typeof value === "function" || typeof value === "symbol") refuse(`is of type ${typeof value}`);
  // A class of the tool's own has no tag. Map, Set, Promise, Response and their like do.
  const kind = value instanceof Error ? "Error" : value?.[Symbol.toStringTag];
  if (kind && kind !== "Module") refuse(`is of type ${kind}`);
  return value;
}

// JSON.parse would round an id of 17 digits without a word.
function parseExactly(text) {
  const exact = (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  return /(^|[:,[])\s*-?\d{16}/.test(text) ? parse(text, exact) : parse(text);
}

function returned(value, stateful) {
  const encode = (value) => stringify(value ?? null, checked);
  try {
    return { ending: "returned", output: encode(value), state: stateful ? encode(stateful.state) : "" };
  } catch (error) {
    return { ending: "bad_output", message: `The tool's result is not JSON: ${error.message}.` };
  }
}

function makeContext(call, state) {
  const handles = Object.entries(call.resources).map(([name, { kind, config }]) => [
    name,
    { name, kind, config, path: config?.path },
  ]);
  const resources = new Proxy(Object.fromEntries(handles), {
    get(declared, name) {
      if (name in declared || typeof name === "symbol" || name === "then" || name === "toJSON") return declared[name];
      throw new Error(`The tool asked for the resource "${name}". Add it to the tool's \`resources\`.`);
    },
  });
  const { idempotency_key: idempotencyKey, attempt, run_id: runId } = call;
  return { idempotencyKey, attempt, runId, resources, state: state ? parseExactly(state) : null };
}

function fileUrl(path) {
  return new URL(`file://${path.replace(/[%#?\\]/g, encodeURIComponent)}`).href;
}

// Names each place in the tool's code as its author knows it, and keeps only those frames.
function inUserTerms(text, call) {
  const folder = `${fileUrl(call.folder)}/`;
  const relocate = (line) =>
    line.replaceAll(folder, "\0").replace(/\0([^\s:"')]+)(?::(\d+))?/g, (_, path, number) => {
      const isInline = decodeURIComponent(path) === call.entry && call.origin;
      const name = isInline ? call.origin : decodeURIComponent(path);
      return number ? `${name}:${Number(number) + (isInline ? call.first_line - 1 : 0)}` : name;
    });
  return text.split("\n").filter((line) => !/^\s+at /.test(line) || line.includes(folder)).map(relocate).join("\n");
}

function failure(error, call) {
  if (error instanceof NotATool) return { ending: "load_failed", message: error.message };
  if (!(error instanceof Error)) return { ending: "raised", message: `The tool threw ${Deno.inspect(error)}` };
  const chain = [];
  for (let cause = error; cause instanceof Error && !chain.includes(cause); cause = cause.cause) chain.push(cause);
  const traceback = inUserTerms(chain.map((cause) => cause.stack ?? String(cause)).join("\nCaused by: "), call);
  // "fetch failed" says nothing without its cause.
  const message = inUserTerms(chain.map((cause) => cause.message).join(": "), call);
  if (error instanceof PermanentError) return { ending: "permanent", message, traceback };
  if (error instanceof RetryableError) return { ending: "retryable", message, traceback };
  const isMissing = /--cached-only|not a dependency|not prefixed with|Could not find npm package/.test(message);
  const advice = isMissing ? "\nImport packages as `npm:NAME` or `jsr:NAME`, or add them to `requirements`." : "";
  return { ending: "raised", message: `${error.name}: ${message}${advice}`, traceback };
}

function exported(module, name) {
  const holder = name in module ? module : module.default;
  return typeof holder?.[name] === "function" ? holder[name].bind(holder) : undefined;
}

function action(call, module, input, context) {
  const name = call.action === "call" ? call.function : "run";
  const target = exported(module, name) ?? (name === "run" ? module.default : undefined);
  if (typeof target !== "function") {
    throw new NotATool(`${call.origin || call.entry} does not export a function \`${name}\`.`);
  }
  if (call.action !== "call") return () => target(input, call.config, context);
  return () => (context.state === null ? target(input) : target(input, context.state));
}

// Rejects when a callback throws, or when nothing is left that could settle the tool's promise.
function trouble() {
  return new Promise((_, reject) => {
    const fail = (event) => {
      event.preventDefault();
      const isStuck = event.type === "beforeunload";
      reject(isStuck ? new Error("The tool waits for a promise that never settles.") : event.error ?? event.reason);
    };
    for (const type of ["error", "unhandledrejection", "beforeunload"]) addEventListener(type, fail);
  });
}

async function perform(call, input, state) {
  const context = makeContext(call, state);
  const settle = (work) => Promise.race([trouble(), (async () => await work())()]);
  let module, act, outcome;
  try {
    for (const [name, value] of Object.entries(call.env)) Deno.env.set(name, value);
    module = await settle(() => import(fileUrl(`${call.folder}/${call.entry}`)));
    act = action(call, module, parseExactly(input), context);
  } catch (error) {
    return { ...failure(error, call), ending: "load_failed" };
  }
  try {
    outcome = returned(await settle(act), state ? context : undefined);
  } catch (error) {
    outcome = failure(error, call);
  }
  const destroy = call.action === "run" && exported(module, "destroy");
  try {
    if (destroy) await settle(() => destroy(context));
  } catch (error) {
    // The effect has happened. Failing the call now would have it repeated.
    const { message, traceback } = failure(error, call);
    console.error(`destroy failed:\n${traceback ?? message}`);
  }
  return outcome;
}

for (const specifier of preload) await import(specifier).catch(() => {});
const rehearsal = { action: "run", folder: import.meta.dirname, entry: "rehearsal.ts", env: {}, resources: {} };
pack(await perform(rehearsal, '{"count": 1}', ""));
write(encoder.encode("\n"));

const [call, input, state] = readRequest();
perform(parseExactly(call), input, state).then(reply);
