// Numbers and times as people read them. Times are Unix seconds.

const NUMBER = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", roundingMode: "floor" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

export const now = () => Date.now() / 1000;

export const count = (number) => NUMBER.format(number);

export const shortCount = (number) => (number < 10_000 ? NUMBER : COMPACT).format(number);

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const moment = (instant) => MOMENT.format(instant * 1000);

export const words = (name) => name.replaceAll("_", " ");

export const tokens = (usage) => usage.input_tokens + usage.output_tokens;

export const dollars = (usd) => (usd > 0 && usd < 0.0001 ? "<$0.0001" : `$${usd.toFixed(usd < 1 ? 4 : 2)}`);

export function spend(usage) {
  const text = `${count(usage.input_tokens)} in · ${count(usage.output_tokens)} out`;
  return usage.usd ? `${text} · ${dollars(usage.usd)}` : text;
}

function parts(seconds) {
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], next] = UNITS.slice(first);
  const rest = next && Math.floor((seconds % size) / next[1]);
  return [`${Math.floor(seconds / size)}${unit}`, ...(rest ? [`${rest}${next[0]}`] : [])];
}

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.max(0, Math.round(seconds * 1000))}ms`;
  return seconds < 10 ? `${Number(seconds.toFixed(1))}s` : parts(seconds).join(" ");
}

export function relative(instant) {
  const ahead = instant - now();
  if (Math.abs(ahead) < 5) return "just now";
  return ahead > 0 ? `in ${parts(ahead).join(" ")}` : `${parts(-ahead)[0]} ago`;
}
