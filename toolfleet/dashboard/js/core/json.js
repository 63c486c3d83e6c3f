// JSON whose numbers keep their digits. One that a double would round is held as `JSON.rawJSON`.

import { count } from "./format.js";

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

export const withEscapes = (text) => text.replace(INVISIBLE, escaped);

/** A long string is cut by itself, so that it cannot push the fields after it out of sight. */
function* quoted(kind, text, most) {
  yield [kind, withEscapes(JSON.stringify(text.slice(0, most)))];
  if (text.length > most) yield ["cut", ` … ${count(text.length - most)} more characters`];
}

/** The value laid out as [kind, text] pieces, lazily, so that showing the start of a large one is cheap. */
export function* pieces(value, longestString, indent = "\n") {
  if (typeof value === "string") return yield* quoted("string", value, longestString);
  const isList = Array.isArray(value);
  if (!isList && !isObject(value)) return yield ["literal", JSON.stringify(value)];
  let members = 0;
  yield ["", isList ? "[" : "{"];
  for (const key of isList ? value.keys() : Object.keys(value)) {
    yield ["", `${members++ ? "," : ""}${indent}  `];
    if (!isList) yield* [...quoted("key", key, longestString), ["", ": "]];
    yield* pieces(value[key], longestString, `${indent}  `);
  }
  yield ["", (members ? indent : "") + (isList ? "]" : "}")];
}
