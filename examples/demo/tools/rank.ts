type Measured = { name: string; file: string; line: number; lines: number; branches: number };
type Input = { folders: { files: number; functions: Measured[] }[]; top: number };

export function run({ folders, top }: Input) {
  const all = folders.flatMap((folder) => folder.functions);
  const files = folders.reduce((sum, folder) => sum + folder.files, 0);
  const ranking = all.toSorted((a, b) => b.branches - a.branches || b.lines - a.lines).slice(0, top);
  const rows = [
    ["Rank", "Branches", "Lines", "Function"],
    ...ranking.map((each, n) => [n + 1, each.branches, each.lines, `${each.name} (${each.file}:${each.line})`]),
  ];
  const table = rows.map((row) => row.map((cell) => String(cell).padEnd(10)).join("").trimEnd()).join("\n");
  return { ranking, table, summary: `Of ${all.length} functions in ${files} files, these branch the most:` };
}
