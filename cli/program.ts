// The command line. Each command's code is loaded only when it runs.

import { Command, InvalidArgumentError, Option } from "commander";
import { RELEASE } from "../core/release.ts";
import { parseDuration } from "../core/units.ts";
import { command, examplesHelp } from "./help.ts";
import { jobFlags, listFlags, mapFlags, selectorFlags } from "./job-flags.ts";
import { addPlatformCommands } from "./platform-commands.ts";
import { targetClient } from "./target.ts";

const waiting = () => import("./commands/wait.ts");
const local = () => import("./commands/local.ts");
const submitting = () => import("./commands/run.ts");
const applying = () => import("./commands/apply.ts");
const schedules = () => import("./commands/schedule.ts");

const repeated = (entry: string, all: string[] = []) => [...all, entry];
const joined = (entries: string, earlier?: string) => (earlier === undefined ? entries : `${earlier},${entries}`);
const ENV_FLAG = { flag: "-e, --env <NAME[=VALUE]>", help: "set an environment variable" };
const JOB = ["<job>", "the job's name, its id, or the start of its id"] as const;

/** `words` is what followed `--`. `finish` is given the exit code. */
export function program(env: NodeJS.ProcessEnv, words: string[], finish: (exitCode: number) => void): Command {
  const client = targetClient(env, () => berth.opts().admin === true);
  const berth: Command = new Command("berth")
    .description(
      "Runs jobs on this machine, on SSH hosts or on EC2. Berth says why each job ended, and cleans up after it.",
    )
    .version(RELEASE)
    .option("--json", "print the result as one JSON value, and nothing else on stdout")
    .option("--admin", "act as an admin of the stack, who may change anyone's jobs in any team")
    .configureHelp({ showGlobalOptions: true })
    .addHelpText("after", examplesHelp("run -- echo hi", "run train.yml", "ps -a", "status train", "ui"))
    .exitOverride();
  const withJobFlags = (target: Command) => {
    for (const { flag, help } of jobFlags) target.option(flag, help);
    for (const { flag, help } of [ENV_FLAG, ...listFlags, ...mapFlags])
      target.option(flag, `${help}; can be repeated`, repeated);
    // dstack asks before it goes ahead, so scripts pass this.
    return target.addOption(new Option("-y, --yes").hideHelp());
  };
  const withRunFlags = (target: Command) =>
    withJobFlags(target)
      .option("-d, --detach", "print the job's id and return at once")
      .option("-q, --quiet", "show only the job's own output, and the verdict if the job does not succeed")
      .addOption(
        new Option("--stop-on-signal", "stop the job on Ctrl-C or SIGTERM (by default, it keeps running)").conflicts(
          "detach",
        ),
      )
      .option("--idempotency-key <key>", "submit the job only once, even if you repeat the command with this key");
  const withSelectors = (target: Command) => {
    for (const { name, flag, help } of selectorFlags) {
      // For rerun, --name, --label and --team are a job's flags already.
      if (target.options.some((option) => option.name() === name)) continue;
      if (name === "label") target.option(flag, help, repeated);
      else if (name === "state" || name === "reason") target.option(flag, help, joined);
      else target.option(flag, help);
    }
    return target.option(
      "--limit <count>",
      "at most this many jobs: the newest, or with --parent the first children",
      wholeNumber(1),
    );
  };
  const onJobs = (name: string, description: string, ...examples: string[]) =>
    command(berth, name, description, ...examples).argument(
      "[jobs...]",
      "each job's name, its id, or the start of its id",
    );
  const YES = ["-y, --yes", "do not ask for confirmation when flags such as --label choose the jobs"] as const;

  withRunFlags(
    command(
      berth,
      "run",
      "run a job or a pipeline, show its output, and exit with a code that says how it ended",
      "run examples/hello.yml",
      "run --image python:3.13-slim --memory 1GB -- python -V",
    ),
  )
    .usage("[options] [file] [-- command...]")
    .showHelpAfterError("Put the command (or a file's ${{ run.args }}) after --, as in: berth run -- echo hi")
    .argument("[file]", "a job or pipeline file")
    .action(async (file, flags, self) =>
      finish(await (await submitting()).run(client, { file, words, flags, env }, self.optsWithGlobals())),
    );

  withJobFlags(
    command(
      berth,
      "check",
      "validate a job, pipeline, fleet or team file offline, and print it with its defaults",
      "check train.yml",
    ),
  )
    .argument("<file>", "a job, pipeline, fleet or team file")
    .option("--as-file", "print a job file that you can run, with the flags and defaults filled in")
    .action(async (file, flags, self) =>
      finish(await (await applying()).check({ file, words, flags, env }, self.optsWithGlobals())),
    );

  withJobFlags(
    command(berth, "offers", "show where a job would run, and the price", "offers train.yml", "offers --gpu 24GB.."),
  )
    .argument("[file]", "a job file")
    .action(async (file, flags, self) => {
      const source = { file, words: file || words.length > 0 ? words : ["true"], flags, env };
      finish(await (await import("./commands/offers.ts")).offers(client, source, self.optsWithGlobals()));
    });

  withSelectors(
    command(
      berth,
      "ps",
      "list the unfinished jobs, or the jobs that match flags such as --state",
      "ps -a",
      "ps --parent sweep --state failed",
    ),
  )
    .option("-a, --all", "list finished jobs too")
    .action(async (_, self) => finish(await (await import("./commands/ps.ts")).ps(client, self.optsWithGlobals())));
  command(berth, "status", "show a job's state or verdict, its timeline and the resources that it used", "status train")
    .argument(...JOB)
    .action(async (job, _, self) =>
      finish(await (await import("./commands/status.ts")).status(client, job, self.optsWithGlobals())),
    );
  command(
    berth,
    "logs",
    "print a job's output: stdout to stdout, stderr to stderr",
    "logs -f train",
    "logs --tail 5 sweep",
  )
    .argument(...JOB)
    .option("-f, --follow", "keep printing new output until the job ends")
    .option("--attempt <number>", "print this attempt's output (default: the latest attempt)", attemptNumber)
    .option("-n, --tail <lines>", "print only the last lines (of each job, in an array or a pipeline)", wholeNumber(0))
    .option("-t, --timestamps", "start each line with the time at which it was printed")
    .action(async (job, _, self) =>
      finish(await (await import("./commands/logs.ts")).logs(client, job, self.optsWithGlobals())),
    );

  withSelectors(
    onJobs(
      "wait",
      "wait for jobs to end, and exit with the code of the first one that did not succeed",
      "wait train && echo done",
      "wait --label batch=7 --timeout 10m",
    ),
  )
    .option("--timeout <time>", "stop waiting after this long, with exit code 124; the jobs keep running", seconds)
    .action(async (named, _, self) => finish(await (await waiting()).wait(client, named, self.optsWithGlobals())));
  withSelectors(onJobs("stop", "stop jobs, and wait for them to end", "stop train", "stop --label batch=7"))
    .option(...YES)
    .action(async (named, _, self) => finish(await (await waiting()).stop(client, named, self.optsWithGlobals())));
  withSelectors(
    withRunFlags(
      onJobs(
        "rerun",
        "run jobs again with the same files; flags override their settings",
        "rerun sweep --failed --memory 8GB",
        "rerun --reason host_lost --since 1d",
      ),
    ),
  )
    .option("--failed", "run only the children that did not succeed")
    .action(async (named, _, self) =>
      finish(await (await import("./commands/rerun.ts")).rerun(client, named, env, self.optsWithGlobals())),
    );
  withSelectors(
    onJobs(
      "rm",
      "delete finished jobs, with their logs, outputs and children",
      "rm sweep",
      "rm --state failed --since 7d",
    ),
  )
    .option(...YES)
    .action(async (named, _, self) =>
      finish(await (await import("./commands/rm.ts")).rm(client, named, self.optsWithGlobals())),
    );

  withJobFlags(
    command(
      berth,
      "apply",
      "create or update a fleet, a team or a schedule from a file, or run a job or a pipeline",
      "apply -f fleet.yml",
      "apply -f nightly.yml",
    ),
  )
    .requiredOption("-f, --file <file>", "a job, pipeline, fleet or team file")
    .option("-d, --detach", "do not wait for the job to end, or for the hosts to be set up")
    .option("--accept-new-keys", "accept SSH host keys that have changed since the fleet was applied")
    .action(async (flags, self) =>
      finish(await (await applying()).apply(client, { file: flags.file, words, flags, env }, self.optsWithGlobals())),
    );

  command(
    berth,
    "attach",
    "show a job's output and forward its ports, until the job ends",
    "attach train",
    "attach -p 6006 train",
  )
    .argument(...JOB)
    .option("-p, --port <[local:]port>", "forward this port too; can be repeated", repeated)
    .action(async (job, _, self) =>
      finish(await (await import("./commands/attach.ts")).attach(client, job, env, self.optsWithGlobals())),
    );
  command(berth, "exec", "run a command, or a shell, inside a running job", "exec train", "exec train -- nvidia-smi")
    .usage("<job> [-- command...]")
    .showHelpAfterError("A command goes after --, as in: berth exec train -- ls -l")
    .argument(...JOB)
    .action(async (job, _, self) =>
      finish(await (await import("./commands/exec.ts")).exec(client, job, words, env, self.optsWithGlobals())),
    );
  command(berth, "outputs", "download a job's outputs", "outputs train", "outputs train results")
    .argument(...JOB)
    .argument("[folder]", "the folder to download into (default: NAME-outputs)")
    .option("--attempt <number>", "download the outputs that this attempt saved", attemptNumber)
    .action(async (job, folder, _, self) =>
      finish(await (await import("./commands/outputs.ts")).outputs(client, job, folder, self.optsWithGlobals())),
    );
  command(berth, "schema", "print the job file's JSON Schema, for editors", "schema > berth.schema.json").action(
    async () => finish(await (await submitting()).schema()),
  );

  const schedule = command(berth, "schedule", "list, pause, trigger or remove schedules", "schedule ls");
  const listSchedules = async (_: unknown, self: Command) =>
    finish(await (await schedules()).ls(client, self.optsWithGlobals()));
  command(schedule, "ls", "list the schedules, with their next and last runs", "schedule ls").action(listSchedules);
  schedule.action(listSchedules);
  const onSchedule = {
    pause: "pause a schedule, so that it starts no runs until you resume it",
    resume: "resume a paused schedule, starting at its next scheduled time",
    trigger: "start a run of a schedule now, and print the run's id",
    rm: "remove a schedule, and keep its runs",
  };
  for (const verb of ["pause", "resume", "trigger", "rm"] as const) {
    command(schedule, verb, onSchedule[verb], `schedule ${verb} nightly`)
      .argument("<name>", "the schedule's name, which is the name of the job in its file")
      .action(async (name, _, self) => finish(await (await schedules())[verb](client, name, self.optsWithGlobals())));
  }

  addPlatformCommands(berth, client, finish);

  command(
    berth,
    "use",
    "switch to a deployed stack or to local mode, or show which one is in use",
    "use Berth",
    "use local",
  )
    .argument("[stack]", "a CloudFormation stack's name, or local")
    .option("--region <region>", "the stack's region, if not your default")
    .option("--profile <profile>", "the AWS profile to sign with, if not your default")
    .action(async (stack, _, self) =>
      finish(await (await import("./commands/use.ts")).use(stack, env, self.optsWithGlobals())),
    );
  command(
    berth,
    "doctor",
    "check the setup: a stack's credentials and quotas, or local mode's Docker and cgroups",
    "doctor",
  ).action(async (_, self) =>
    finish(await (await import("./commands/doctor.ts")).doctor(client, env, self.optsWithGlobals())),
  );

  command(berth, "ui", "open Berth's web page, which is served from this machine", "ui", "ui --no-open --port 8700")
    .option("--no-open", "print the page's address, and do not open a browser")
    .option(
      "--port <port>",
      "listen on this port (default: the usual port of this page, or else a free one)",
      portNumber,
    )
    .action(async (_, self) =>
      finish(await (await import("./commands/ui.ts")).ui(client, env, self.optsWithGlobals())),
    );

  const localMode = command(
    berth,
    "local",
    "start or stop local mode, or set how long it keeps finished jobs",
    "local stop",
  );
  command(localMode, "start", "run local mode in the foreground", "local start")
    .addOption(new Option("--on-demand").hideHelp())
    .action(async (_, self) => finish(await (await local()).start(env, self.optsWithGlobals())));
  command(localMode, "stop", "stop local mode and its shim; jobs that have started keep running", "local stop").action(
    async (_, self) => finish(await (await local()).stop(env, self.optsWithGlobals())),
  );
  command(
    localMode,
    "retention",
    "show or set how long finished jobs are kept",
    "local retention 30d",
    "local retention off",
  )
    .argument("[time]", "a duration such as 30d, or off to keep jobs until you remove them")
    .action(async (time, _, self) => finish(await (await local()).retention(env, time, self.optsWithGlobals())));
  return berth;
}

const wholeNumber = (least: number) => (text: string) => {
  if (!/^\d{1,9}$/.test(text) || Number(text) < least)
    throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
  return Number(text);
};

function seconds(text: string): number {
  const read = parseDuration(text);
  if (read === undefined) throw new InvalidArgumentError("It must be a duration such as 90s, 30m or 6h.");
  return read;
}

function attemptNumber(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError("Attempts are numbered from 1.");
  return Number(text);
}

function portNumber(text: string): number {
  if (!/^[1-9]\d{0,4}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("It must be a port number from 1 to 65535.");
  return Number(text);
}
