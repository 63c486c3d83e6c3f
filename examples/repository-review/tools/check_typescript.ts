type Context = { resources: Record<string, { path: string }> };

const RULES: [RegExp, string][] = [
  [/\b(it|test|describe)\.only\(/, "a test is focused"],
  [/@ts-(ignore|nocheck)\b/, "type checking is turned off"],
  [/\bas any\b/, "a value is cast to any"],
  [/\beval\(/, "eval runs text as code"],
  [/catch\s*(\(\w*\))?\s*\{\s*\}/, "an error is swallowed"],
];

export async function run({ file }: { file: string }, _config: unknown, ctx: Context) {
  const source = await Deno.readTextFile(`${ctx.resources.repository.path}/${file}`);
  return source.split("\n").flatMap((text, index) =>
    RULES.filter(([pattern]) => pattern.test(text)).map(([, message]) => ({ file, line: index + 1, message }))
  );
}
