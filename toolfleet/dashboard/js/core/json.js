// JSON whose numbers keep their digits. One that a double would round is held as `JSON.rawJSON`.

export const isSupported = "rawJSON" in JSON;

const LONG_INTEGER = /(?<![.\d])\d{16}/;

const keepDigits = (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value);

const keepLongIntegers = (_, value, { source }) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? JSON.rawJSON(source) : value;

/** What the server sent. A reviver makes parsing several times slower, so it is used only where it may matter. */
export function parse(text) {
  return JSON.parse(text, LONG_INTEGER.test(text) ? keepLongIntegers : undefined);
}

/** What a person typed, to be sent on digit for digit. */
export function parseTyped(text, label) {
  try {
    return JSON.parse(text.trim(), keepDigits);
  } catch (error) {
    throw new Error(`${label} is not valid JSON: ${error.message}`);
  }
}

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

// These would hide or reorder what a person reads before approving it. Joiners are part of emoji and some scripts.
const INVISIBLE = /(?![\u200c\u200d])[\p{Cf}\u2028\u2029]/gu;
const escaped = (text) => text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
const quoted = (text, most) => JSON.stringify(text.slice(0, most)).replace(INVISIBLE, escaped);

/** The value laid out as [kind, text] pieces, lazily, so that showing the start of a large one is cheap. */
export function* pieces(value, longestString, indent = "\n") {
  if (typeof value === "string") return yield ["string", quoted(value, longestString)];
  const isList = Array.isArray(value);
  if (!isList && !isObject(value)) return yield ["literal", JSON.stringify(value)];
  let count = 0;
  yield ["", isList ? "[" : "{"];
  for (const key of isList ? value.keys() : Object.keys(value)) {
    yield ["", `${count++ ? "," : ""}${indent}  `];
    if (!isList) yield ["key", `${quoted(key, longestString)}: `];
    yield* pieces(value[key], longestString, `${indent}  `);
  }
  yield ["", (count ? indent : "") + (isList ? "]" : "}")];
}
