// A job, as its author knows it: what it asks for, and what it will really do. Berth is told only the first.

const PLAIN = {
  // What it asks for. `retry` is false, or has `events`, and perhaps `attempts` and `seconds`.
  owner: "user",
  cpus: 1,
  memoryGiB: 1,
  diskGiB: 0,
  hasDiskLimit: false,
  gpus: 0,
  hasIdlePolicy: false,
  growth: 2,
  mostMemoryGiB: undefined,
  mostDiskGiB: undefined,
  retry: undefined,
  maxSeconds: undefined,
  graceSeconds: 10,
  priority: 0,
  fleet: undefined,
  market: "on-demand",
  secrets: [],
  hasFiles: false,
  outputs: [],
  // What it does. Any image but "any" is one that engine.ts has trouble pulling.
  image: "any",
  pullSeconds: 0,
  hasNoShell: false,
  seconds: 10,
  lineSeconds: 0,
  usesGiB: 0.5,
  /** From then on the last of its GPUs is idle. */
  busySeconds: Number.POSITIVE_INFINITY,
  outlivesKill: false,
  /** In its first run that fits its limit, the host runs out of memory, and the kernel picks this job. */
  meetsFullHost: false,
  writesGiB: 0.1,
  fillsShm: false,
  failingRuns: 0,
  ignoresStop: false,
  makesOutputs: true,
  hasUnreadableOutput: false,
};

export const INPUT = { path: "input", content: "the job's input" };
export const IDLE_WINDOW_SECONDS = 300;
export const MISSING_SECRET = "never-set";
export const SECRET_MARK = "TOP-SECRET";
export const secretValue = (name) => `${SECRET_MARK}-${name}`;
export const SECRETS = Array.from({ length: 25 }, (_, number) => `s${number}`);

export const withDefaults = (traits) => ({ ...PLAIN, ...traits });

/** Adds a job to the world, with no submission yet. */
export function addJob(world, traits) {
  const job = { ...PLAIN, ...traits, index: world.jobs.length, pulls: 0, failures: 0, fullHosts: 0 };
  world.jobs.push(job);
  return job;
}

/** The job's file. `archive` is its uploaded input. */
export function fileOf(job, archive) {
  const growth = (most) => most && { grow: job.growth, max: `${most}GB` };
  const { retry } = job;
  return {
    image: job.image,
    env: {
      JOB: job.index,
      ...Object.fromEntries(job.secrets.map((name, index) => [`SECRET_${index}`, `\${{ secrets.${name} }}`])),
    },
    resources: {
      cpu: job.cpus,
      memory: `${job.memoryGiB}GB`,
      disk: job.diskGiB ? `${job.diskGiB}GB${job.hasDiskLimit ? "" : ".."}` : undefined,
      gpu: job.gpus || undefined,
    },
    on_oom: growth(job.mostMemoryGiB),
    on_disk_full: growth(job.mostDiskGiB),
    retry: retry && { on_events: retry.events, attempts: retry.attempts, duration: retry.seconds },
    max_duration: job.maxSeconds,
    stop_duration: job.graceSeconds,
    utilization_policy: job.hasIdlePolicy ? { min_gpu_utilization: 10, time_window: IDLE_WINDOW_SECONDS } : undefined,
    priority: job.priority,
    fleets: job.fleet && [job.fleet],
    spot_policy: job.market,
    files: archive && [{ path: INPUT.path, archive }],
    outputs: job.outputs,
  };
}

const onSignal = (chance) => ({ ignoresStop: chance.happens(0.4), graceSeconds: chance.pick([10, 100]) });

/** Each feature that a seed may have, and what it makes of a job that uses it. */
export const FEATURES = {
  sizes: (chance) => ({ cpus: chance.pick([0.5, 1, 2, 4, 4, 16]), memoryGiB: chance.pick([1, 3, 6, 12]) }),
  GPUs: (chance) => ({ gpus: chance.pick([1, 1, 1, 2, 4]) }),
  disk(chance) {
    const diskGiB = chance.pick([30, 45, 60]);
    return {
      diskGiB,
      hasDiskLimit: false,
      writesGiB: diskGiB * chance.pick([0, 0.9, 0.9]),
      seconds: chance.pick([10, 240]),
    };
  },
  "disk limits": (chance) => ({
    diskGiB: 1,
    hasDiskLimit: true,
    writesGiB: chance.pick([0.5, 1.5, 3]),
    mostDiskGiB: chance.pick([undefined, 2, 3, 8]),
  }),
  "memory growth": (chance) => ({
    memoryGiB: chance.pick([3, 6]),
    usesGiB: chance.pick([5, 10, 20, 40]),
    mostMemoryGiB: chance.pick([undefined, 12, 20, 48]),
    outlivesKill: chance.happens(0.3),
    meetsFullHost: chance.happens(0.3),
  }),
  "unreserved writes": (chance) => ({
    ...(chance.happens(0.5) ? { diskGiB: 0, writesGiB: 45, seconds: 240 } : { diskGiB: 60, writesGiB: 0 }),
    hasDiskLimit: false,
  }),
  // It needs a second, larger instance, and will not wait long for either.
  impatience: () => ({ memoryGiB: 6, usesGiB: 10, mostMemoryGiB: 12, retry: { events: ["no-capacity"], seconds: 90 } }),
  failures: (chance) => (chance.happens(0.2) ? { fillsShm: true } : { failingRuns: chance.pick([1, 2, 3, 99]) }),
  retries: (chance) => ({
    failingRuns: chance.pick([0, 1, 3, 99]),
    retry: chance.pick([
      false,
      { events: ["error"] },
      { events: ["interruption"], attempts: 2 },
      { events: ["error", "interruption"], attempts: 4 },
      { events: ["error", "no-capacity"], seconds: 180 },
    ]),
  }),
  "bad images": (chance) =>
    chance.happens(0.1)
      ? { hasNoShell: true }
      : { image: chance.pick(["missing", "private", "foreign", "huge", "down", "busy", "busy", "any", "any"]) },
  "slow pulls": (chance) => ({ pullSeconds: chance.pick([3, 20]) }),
  "time limits": (chance) => ({
    maxSeconds: chance.pick([5, 30]),
    seconds: chance.pick([10, 240]),
    ...onSignal(chance),
  }),
  stops: (chance) => ({
    stopAfterSeconds: chance.between(0, chance.pick([2, 100, 200])),
    seconds: chance.pick([10, 240, 600]),
    ...onSignal(chance),
  }),
  priorities: (chance) => ({ priority: chance.pick([10, 50, 100]) }),
  owners: (chance) => ({ owner: chance.pick(["second", "third"]) }),
  "named fleets": (chance) => ({ fleet: chance.pick(["own", "cloud"]) }),
  spot: (chance) => ({ market: chance.pick(["auto", "spot"]), seconds: chance.pick([60, 240]) }),
  secrets: (chance) => ({
    secrets: [...SECRETS.slice(0, chance.pick([1, 10, 25])), ...(chance.happens(0.1) ? [MISSING_SECRET] : [])],
  }),
  files: () => ({ hasFiles: true }),
  outputs: (chance) => ({ outputs: ["out"], hasUnreadableOutput: chance.happens(0.1) }),
  logs: (chance) => ({ lineSeconds: chance.pick([1, 7]), isFollowed: chance.happens(0.4) }),
};

/** The traits of a job that uses each of `features` with this probability. */
export function randomTraits(chance, features, probability) {
  // Where two features set one trait, the later wins, so they come in a random order.
  const used = chance.shuffled(features).filter(() => chance.happens(probability));
  const traits = Object.assign(
    { seconds: chance.pick([0, 1, 10, 60, 240]) },
    ...used.map((name) => FEATURES[name](chance)),
  );
  // Growth for disk doubles what proved too little. The model knows that figure only where it was the job's own limit.
  return traits.hasDiskLimit && traits.image !== "huge" ? traits : { ...traits, mostDiskGiB: undefined };
}
