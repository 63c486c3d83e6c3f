// A form for a JSON Schema: a field for each property of an object, or else the JSON itself. The server validates.

import { h } from "../core/dom.js";
import { isObject, parseTyped } from "../core/json.js";
import { button, notice } from "./basics.js";
import { field } from "./dialog.js";

/** Gives `view()`, and `read()` for the value, which is undefined if the JSON is left blank. */
export function schemaForm(label, schema) {
  const properties = Object.entries(schema?.properties ?? {}).map(([name, own]) => property(name, own, schema));
  let text = properties.length ? null : "";
  let problem = "";

  function read() {
    if (text !== null) return text.trim() ? parseTyped(text, label) : undefined;
    return Object.fromEntries(properties.filter((each) => each.text).map((each) => [each.name, each.read()]));
  }

  function toFields(value = {}) {
    const fits = ([name, own]) => properties.some((each) => each.name === name && each.canHold(own));
    if (!isObject(value) || !Object.entries(value).every(fits)) throw new Error("The fields cannot hold this JSON.");
    for (const each of properties) each.set(Object.hasOwn(value, each.name) ? value[each.name] : undefined);
    text = null;
  }

  function switchEditor() {
    try {
      if (text === null) text = JSON.stringify(read(), null, 2);
      else toFields(read());
      problem = "";
    } catch (error) {
      problem = error.message;
    }
  }

  const oninput = (event) => (text = event.target.value);
  const editor = () => h("textarea.code", { rows: 6, spellcheck: "false", value: text, oninput });
  const view = () => [
    text === null ? properties.map((each) => each.view()) : field(`${label} (JSON)`, editor()),
    properties.length > 0 &&
    h("div.switch", null, button(text === null ? "Edit as JSON" : "Edit as fields", switchEditor)),
    problem && notice("bad", problem),
  ];
  return { view, read };
}

/** One field. Its text is the string itself for a string, and JSON for anything else. Blank means left out. */
function property(name, schema, parent) {
  const choices = (schema.enum ?? (schema.type === "boolean" ? [true, false] : null))?.map((c) => JSON.stringify(c));
  const type = typeOf(schema);
  const isString = type === "string" && !choices;
  const required = Array.isArray(parent.required) && parent.required.includes(name) && schema.default === undefined;
  const textOf = (value) => (value === undefined ? "" : isString ? String(value) : JSON.stringify(value));
  const self = {
    name,
    text: textOf(schema.default ?? undefined),
    set: (value) => (self.text = textOf(value)),
    read: () => (isString ? self.text : parseTyped(self.text, `"${name}"`)),
    canHold: (
      value,
    ) => (isString ? typeof value === "string" && value !== "" : (choices?.includes(textOf(value)) ?? true)),
    view: () => field(schema.title ?? name, control(), hint(schema, required, choices)),
  };

  function control() {
    const props = { required, value: self.text, oninput: (event) => (self.text = event.target.value) };
    if (choices) return h("select", props, ["", ...choices].map(option));
    // A number input would round long integers, and a text input would drop pasted line breaks.
    if (type === "integer" || type === "number") return h("input", props);
    return h(isString ? "textarea" : "textarea.code", { ...props, rows: 1, spellcheck: String(isString) });
  }

  return self;
}

/** An optional string is a string or null, and nobody would think to put it in quotes. */
function typeOf(schema) {
  const types = [schema.type ?? schema.anyOf?.map((each) => each.type)].flat().filter((type) => type !== "null");
  return types.length === 1 ? types[0] : undefined;
}

const option = (text) => h("option", { value: text }, text.startsWith('"') ? JSON.parse(text) : text);

function hint(schema, required, choices) {
  const isPlain = ["string", "integer", "number"].includes(typeOf(schema));
  const type = !choices && (isPlain ? typeOf(schema) : `JSON ${[schema.type ?? "value"].flat().join(" or ")}`);
  return [required ? "Required" : "Optional", type, schema.description].filter(Boolean).join(" · ");
}
