// Runs a script in a process of its own, so that whatever it does comes back as a result.

const MAX_CHARACTERS = 2 ** 20;
const MAX_FILES = 1000;
const LINGER_MS = 1000;

declare const PermanentError: ErrorConstructor;

type Context = { resources: Record<string, { kind: string; config: { path: string } }> };

export async function run(input: { code: string }, _config: unknown, ctx: Context) {
  const workspace = Object.values(ctx.resources).find((resource) => resource.kind === "directory")?.config.path;
  if (!workspace) throw new PermanentError("a code tool needs a resource that is bound as a directory");
  const before = new Map(stamps(workspace));
  const { status, stdout, stderr } = await execute(input.code, workspace);
  const changed = [...stamps(workspace)].filter(([name, stamp]) => before.get(name) !== stamp);
  const files = changed.map(([name]) => name).sort().slice(0, MAX_FILES);
  return { stdout, stderr, error: describe(status, stderr), files };
}

function* stamps(workspace: string, folder = ""): Generator<[string, string]> {
  for (const entry of Deno.readDirSync(`${workspace}/${folder}`)) {
    const name = folder + entry.name;
    try {
      if (entry.isDirectory) {
        yield* stamps(workspace, `${name}/`);
      } else {
        const stat = Deno.lstatSync(`${workspace}/${name}`);
        yield [name, `${stat.ino} ${stat.mtime?.getTime()} ${stat.size}`];
      }
    } catch {
      // Another call of the run removed it.
    }
  }
}

async function execute(code: string, workspace: string) {
  const child = new Deno.Command(Deno.execPath(), {
    // A script on stdin imports relative to the working folder.
    args: ["run", "--allow-all", "--quiet", "--no-config", "--cached-only", "--ext=ts", lockOption(), "-"],
    cwd: workspace,
    env: { NO_COLOR: "1", DENO_NO_PACKAGE_JSON: "1" },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  await new Blob([code]).stream().pipeTo(child.stdin);
  // A process that the script leaves behind may hold the pipes open.
  const ended = child.status.then(() => new Promise((resolve) => setTimeout(resolve, LINGER_MS)));
  const [stdout, stderr] = await Promise.all([collect(child.stdout, ended), collect(child.stderr, ended)]);
  return { status: await child.status, stdout, stderr };
}

// The pins of the tool's `requirements`, if it has any.
function lockOption(): string {
  const lock = `${Deno.env.get("DENO_DIR")}/deno.lock`;
  try {
    Deno.statSync(lock);
    return `--lock=${lock}`;
  } catch {
    return "--no-lock";
  }
}

async function collect(stream: ReadableStream<BufferSource>, ended: Promise<unknown>): Promise<string> {
  const reader = stream.pipeThrough(new TextDecoderStream()).getReader();
  ended.then(() => reader.cancel());
  let text = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    text += chunk.value;
    if (text.length > MAX_CHARACTERS) {
      // The middle goes, since an error is at the end.
      text = `${text.slice(0, MAX_CHARACTERS / 2)}\n[... cut ...]\n${text.slice(-MAX_CHARACTERS / 2)}`;
    }
  }
  return text.toWellFormed();
}

function describe(status: Deno.CommandStatus, stderr: string): string | null {
  if (status.success) return null;
  if (status.signal) return `killed by ${status.signal}`;
  const errors = [...stderr.matchAll(/^error: (?:Uncaught (?:\(in promise\) )?)?(.*)/gm)];
  return errors.at(-1)?.[1] ?? `exit code ${status.code}`;
}
