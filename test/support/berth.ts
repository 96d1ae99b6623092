// The built CLI with a home of its own, as a user has it.
import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { scratchFolder, until } from "./scratch.ts";

export const CLI = resolve("dist/berth.js");

export class Berth {
  folder = scratchFolder("user");
  /** First on the PATH. */
  bin = join(this.folder, "bin");
  /** Where its jobs run. */
  hostName = "local";
  entry = CLI;
  node = process.execPath;
  /** The user and group id that commands run as, if not the test's own. */
  uid = undefined;
  /** How long to wait for a job, where the usual time is too short. */
  waitMs = undefined;
  #files = 0;

  constructor(env = {}) {
    this.home = env.BERTH_HOME ?? join(this.folder, "home");
    // Never the machine's own engine.
    const noEngine = `unix://${this.folder}/no-engine.sock`;
    this.env = {
      ...process.env,
      HOME: this.folder,
      PATH: `${this.bin}:${process.env.PATH}`,
      DOCKER_CONFIG: "",
      SSH_AUTH_SOCK: "",
      BERTH_HOME: this.home,
      DOCKER_HOST: noEngine,
      NO_COLOR: "1",
      ...env,
    };
  }

  /** Starts a command. `output` grows as it goes, and `done` gives its end. */
  spawn(args, env = {}) {
    const child = spawn(this.node, [this.entry, ...args], {
      env: { ...this.env, ...env },
      cwd: this.folder,
      uid: this.uid,
      gid: this.uid,
    });
    const chunks = { stdout: [], stderr: [] };
    for (const stream of ["stdout", "stderr"]) child[stream].on("data", (chunk) => chunks[stream].push(chunk));
    const output = () => {
      const bytes = Buffer.concat(chunks.stdout);
      return { bytes, stdout: bytes.toString(), stderr: Buffer.concat(chunks.stderr).toString() };
    };
    const done = new Promise((resolve) => child.on("close", (code) => resolve({ code, ...output() })));
    return { child, output, done };
  }

  cli(...args) {
    return this.spawn(args).done;
  }

  async json(...args) {
    return JSON.parse((await this.cli("--json", ...args)).stdout);
  }

  file(content, name = `job-${++this.#files}.yml`) {
    mkdirSync(dirname(join(this.folder, name)), { recursive: true });
    writeFileSync(
      join(this.folder, name),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
    return name;
  }

  /** Runs a job to its end through the CLI, and gives its record too. */
  async run(job) {
    const result = await this.cli("run", this.file(job));
    const [, id] = /Submitted .* as (\w+)\./.exec(result.stderr) ?? [];
    if (!id) throw new Error(result.stderr);
    const record = await this.job(id);
    return { ...result, job: record, verdict: record.verdict };
  }

  get endpoint() {
    return JSON.parse(readFileSync(join(this.home, "local.json"), "utf8"));
  }

  get shimPid() {
    return JSON.parse(readFileSync(join(this.home, "shim/shim.json"), "utf8")).pid;
  }

  async start() {
    await this.cli("ps");
    return this;
  }

  /** Kills the shim, and waits for the one that takes its place. */
  async restartShim() {
    const oldShim = this.shimPid;
    process.kill(oldShim, "SIGKILL");
    await until(() => this.shimPid !== oldShim);
  }

  request(path, { headers, ...request } = {}) {
    const { url, token } = this.endpoint;
    return fetch(url + path, { ...request, headers: { authorization: `Bearer ${token}`, ...headers } });
  }

  /** Submits through the API, and gives the job's id. */
  async submit(job) {
    const answer = await (await this.request("/v1/jobs", { method: "POST", body: JSON.stringify(job) })).json();
    if (!answer.id) throw new Error(answer.detail);
    return answer.id;
  }

  async job(id) {
    return (await this.request(`/v1/jobs/${id}`)).json();
  }

  /** The record, once `holds` of it. */
  when(id, holds) {
    let job;
    const look = async () => {
      job = await this.job(id);
      if (job.verdict && !holds(job)) throw new Error(`It ended first: ${JSON.stringify(job.verdict)}`);
      return holds(job) && job;
    };
    return until(look, String(holds), this.waitMs).catch((error) => {
      const { state, waiting, hostSilence, attempts } = job ?? {};
      const lastSeen = JSON.stringify({ state, waiting, hostSilence, timeline: attempts?.at(-1)?.timeline });
      throw new Error(`${error.message}\nThe job was last seen as ${lastSeen}`, { cause: error });
    });
  }

  final(id) {
    return this.when(id, (job) => job.verdict);
  }

  /** The start of a job's stdout. */
  async stdout(id) {
    const { chunks } = await (await this.request(`/v1/jobs/${id}/logs`)).json();
    return Buffer.concat(
      chunks.filter(({ stream }) => stream === "stdout").map(({ data }) => Buffer.from(data, "base64")),
    ).toString();
  }

  printed(id, text) {
    return until(async () => (await this.stdout(id)).includes(text), `the job prints ${text}`, this.waitMs);
  }

  /** The states that an attempt's execution went through, from the control plane's log. */
  async statesOf({ id }) {
    const ended = () =>
      readFileSync(join(this.home, "local.log"), "utf8")
        .split("\n")
        .find((line) => line.includes(`"execution":"${id}-`));
    return JSON.parse(await until(ended)).states.filter((state) => !state.startsWith("After"));
  }

  async stop() {
    await this.cli("local", "stop");
  }
}
