// What the engine can say about a container.
import * as z from "zod";
import { measureWrites } from "../../host/writes.ts";
import type { Measurement } from "../sandbox.ts";
import type { Engine } from "./engine.ts";

const time = z.string().transform((text) => Date.parse(text));

const container = z.object({
  Id: z.string(),
  Created: time,
  Path: z.string(),
  SizeRw: z.number().optional(),
  Image: z.string(),
  Config: z.object({
    StopSignal: z.string().optional(),
    User: z.string().default(""),
    WorkingDir: z.string().default(""),
    Env: z.array(z.string()).nullish(),
  }),
  NetworkSettings: z
    .object({ Networks: z.record(z.string(), z.object({ IPAddress: z.string(), Gateway: z.string() })).nullish() })
    .nullish(),
  HostConfig: z.object({
    CgroupParent: z.string().optional(),
    IpcMode: z.string().default(""),
    LogConfig: z.object({ Config: z.object({ "max-size": z.coerce.number() }) }),
  }),
  Mounts: z
    .array(z.object({ Type: z.string(), Name: z.string().optional(), Source: z.string(), Destination: z.string() }))
    .nullish(),
  GraphDriver: z.object({ Data: z.object({ UpperDir: z.string().optional() }).nullish() }).nullish(),
  State: z.object({
    Status: z.string(),
    Running: z.boolean(),
    OOMKilled: z.boolean(),
    Pid: z.number(),
    ExitCode: z.number(),
    StartedAt: time,
    FinishedAt: time,
  }),
});
export type Container = z.infer<typeof container>;

export const inspectContainer = (engine: Engine, name: string, size = false): Promise<Container> =>
  engine.json(container, "GET", `/containers/${name}/json`, { query: { size } });

/** For a container that is not a job's, and so lacks some of a job's settings. */
export const inspectProcess = (engine: Engine, name: string) =>
  engine.json(container.pick({ Id: true, State: true }), "GET", `/containers/${name}/json`);

/** The engine itself adds the init's mount point, and its folder if the image has none. */
const isInits = (path: string) => /sbin(\/docker-init)?("|$)/.test(path);

/** Read from the disk where the shim may. Otherwise the engine is asked, and it only knows apparent sizes. */
export async function containerWrites(engine: Engine, name: string, pids: number[], countFiles: boolean) {
  const { GraphDriver, Mounts } = await inspectContainer(engine, name);
  const volumes = (Mounts ?? []).filter(({ Type }) => Type === "volume");
  const upper = GraphDriver?.Data?.UpperDir;
  const folders = upper ? [upper, ...volumes.map(({ Source }) => Source)] : undefined;
  const direct = folders && (await measureWrites(folders, pids, isInits).catch(() => undefined));
  if (direct) return direct;

  const { SizeRw = 0 } = await inspectContainer(engine, name, true);
  const bytes =
    Math.max(0, SizeRw) +
    (volumes.length > 0
      ? await volumeBytes(
          engine,
          volumes.flatMap(({ Name }) => Name ?? []),
        )
      : 0);
  return {
    bytes,
    files: countFiles ? await addedFiles(engine, name).catch(() => undefined) : undefined,
    isApparent: true,
  };
}

/** What an image's VOLUME holds is not part of the container's own size. */
async function volumeBytes(engine: Engine, names: string[]): Promise<number> {
  const volume = z.object({ Name: z.string(), UsageData: z.object({ Size: z.number() }).nullish() });
  const { Volumes } = await engine.json(z.object({ Volumes: z.array(volume).nullish() }), "GET", "/system/df", {
    query: { type: "volume" },
  });
  const own = (Volumes ?? []).filter(({ Name }) => names.includes(Name));
  return own.reduce((sum, { UsageData }) => sum + Math.max(0, UsageData?.Size ?? 0), 0);
}

/** The list can run to millions, so it is counted as it goes by. */
async function addedFiles(engine: Engine, name: string): Promise<number> {
  let count = 0;
  let rest = "";
  for await (const chunk of (await engine.open("GET", `/containers/${name}/changes`)).setEncoding("latin1")) {
    const changes = (rest + chunk).split("}");
    rest = changes.pop() ?? "";
    count += changes.filter((change) => change.includes('"Kind":1') && !isInits(change)).length;
  }
  return count;
}

const stats = z.object({
  memory_stats: z.object({
    usage: z.number().optional(),
    max_usage: z.number().optional(),
    stats: z.record(z.string(), z.number()).optional(),
  }),
  cpu_stats: z.object({ cpu_usage: z.object({ total_usage: z.number() }) }),
});

export async function statsOf(engine: Engine, name: string): Promise<Measurement> {
  const query = { stream: false, "one-shot": true };
  const { memory_stats: memory, cpu_stats: cpu } = await engine.json(stats, "GET", `/containers/${name}/stats`, {
    query,
  });
  if (memory.usage === undefined) return {};
  const droppable = memory.stats?.total_inactive_file ?? memory.stats?.inactive_file ?? 0;
  return {
    memoryBytes: memory.usage - droppable,
    peakBytes: memory.max_usage,
    cpuSeconds: cpu.cpu_usage.total_usage / 1e9,
    sharedBytes: memory.stats?.shmem,
  };
}
