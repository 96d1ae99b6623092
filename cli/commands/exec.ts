import { messageOf } from "../../core/errors.ts";
import type { JobView } from "../../core/job/job.ts";
import { EXIT_TRAILER, type ExecRequest } from "../../core/protocol/attach.ts";
import { SECOND, withFullStop } from "../../core/units.ts";
import { framesOf } from "../../transfer/streams.ts";
import { Tunnel } from "../attach/tunnel.ts";
import type { Client } from "../client.ts";
import { Failure } from "../failure.ts";
import { Backoff } from "../follow.ts";
import { writeFrame } from "../render/output.ts";
import { Reporter } from "../render/reporter.ts";
import { printJson } from "../render/text.ts";

const SHELL = ["/bin/sh", "-c", "command -v bash > /dev/null && exec bash; exec sh"];

/** As with `run`, one word is a shell line, and several are a program and its arguments. */
const argvOf = (words: string[]) =>
  words.length === 0
    ? SHELL
    : words.length === 1 && /[^\w./-]/.test(words[0] ?? "")
      ? ["/bin/sh", "-c", ...words]
      : words;

export async function exec(
  client: Client,
  reference: string,
  words: string[],
  env: NodeJS.ProcessEnv,
  { json }: { json?: boolean },
) {
  const job = await running(client, await client.job(reference));
  const { stdin, stdout, stderr } = process;
  const size = () => ({ rows: stdout.rows, columns: stdout.columns });
  const terminal = stdin.isTTY && stdout.isTTY && !json ? { ...size(), name: env.TERM ?? "xterm" } : undefined;
  const tunnel = await Tunnel.open(client, job.id, env).catch((error) => {
    if (error instanceof Failure && error.status === 403) throw error;
    throw new Failure(
      `Cannot connect to ${job.name}: ${withFullStop(messageOf(error))} You can still read its log: berth logs -f ${job.id}`,
    );
  });

  // A terminal in raw mode needs its own carriage returns.
  const newline = terminal ? "\r\n" : "\n";
  void tunnel.watch((isAnswering) => {
    const news = isAnswering ? "is back" : "does not answer. Waiting for it to come back";
    stderr.write(`${terminal ? newline : ""}berth: The connection to the job ${news}.${newline}`);
  });

  try {
    const { stream, accepted } = tunnel.request("/exec");
    const request: ExecRequest = { argv: argvOf(words), terminal };
    stream.write(`${JSON.stringify(request)}\n`);
    if (terminal && job.attempts.at(-1)?.runtime === "process") {
      // The command is on this machine, and takes the terminal itself.
      for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
    } else {
      if (terminal) stdin.setRawMode(true);
      stdin.pipe(stream);
      stdout.on("resize", () => {
        const resize = tunnel.request("/resize");
        resize.stream.end(JSON.stringify(size()));
        resize.accepted.catch(() => {});
      });
    }

    let exitCode: number | undefined;
    stream.on("trailers", (trailers) => {
      exitCode = Number(trailers[EXIT_TRAILER]);
    });
    await accepted;
    for await (const frames of framesOf(stream))
      for (const frame of frames) await writeFrame(frame, json ? stderr : stdout);
    if (exitCode === undefined) throw new Error("the connection to the job dropped");
    if (exitCode > 128 && (await hasEnded(client, job))) throw new Error("it was killed");
    if (json) await printJson({ exitCode });
    return exitCode;
  } catch (error) {
    if (await hasEnded(client, job))
      throw new Failure(`${job.name} ended while the command was running. See: berth status ${job.id}`);
    throw new Failure(
      `The command did not finish: ${messageOf(error)}. Berth did not retry it, since it may already have changed something.`,
    );
  } finally {
    if (stdin.isTTY) stdin.setRawMode(false);
    stdin.destroy();
    tunnel.close();
  }
}

/** The news of an attempt's end comes a moment after its commands have been killed. */
async function hasEnded(client: Client, { id, attempts }: JobView): Promise<boolean> {
  const backoff = new Backoff();
  for (const deadline = Date.now() + 2 * SECOND; Date.now() < deadline; await backoff.pause()) {
    const attempt = (await client.job(id).catch(() => undefined))?.attempts[attempts.length - 1];
    if (attempt?.finishedAt) return true;
  }
  return false;
}

async function running(client: Client, from: JobView): Promise<JobView> {
  const backoff = new Backoff();
  if (from.state !== "running" && !from.verdict)
    new Reporter().say(`${from.name} is ${from.state}. Waiting for it to start.`);
  for (let job = from; ; job = await client.job(job.id)) {
    if (job.verdict) throw new Failure(`${job.name} has ended as ${job.verdict.reason}, so no command can run in it.`);
    if (job.state === "running" && !job.attempts.at(-1)?.finishedAt) return job;
    await backoff.pause();
  }
}
