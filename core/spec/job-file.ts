// A job file's keys, and how they become a spec.
import { split } from "shlex";
import * as z from "zod";
import { parseImage } from "../image.ts";
import { inputLimits } from "../limits.ts";
import { commandScript } from "../script.ts";
import { formatSize } from "../units.ts";
import { env } from "./env.ts";
import type { JobSpec } from "./job-spec.ts";
import { fields, type Parsed, type Path, type Problem, parseDocument } from "./problems.ts";
import { onDiskFullField, onOomField, retryField } from "./recovery.ts";
import { resourceKeys, resourcesField } from "./resources.ts";
import { durationOrOff, oneOrMany, text } from "./values.ts";

/** Docker's own default. */
const DEFAULT_STOP_SECONDS = 10;

/** dstack's keys that Berth cannot honour. Ignoring one would change the job's result. */
const unsupportedKeys = [
  ...["files", "outputs", "ports", "volumes", "privileged", "python", "nvcc", "docker", "repos", "role", "tags"],
  ...["nodes", "groups", "schedule", "spot_policy", "instance_types", "max_price", "idle_duration"],
];

const line = text.min(1).max(1000);

const command = z.union(
  [text, z.never()],
  'must be text. YAML reads a line that holds ": " as a map, so put quotes around it.',
);

const entrypoint = z.union(
  [
    z.array(text).min(1),
    line.transform((words, context) => {
      try {
        return split(words);
      } catch {
        context.addIssue("has a quote that is never closed.");
        return z.NEVER;
      }
    }),
  ],
  "must be a command line, or a list of its words.",
);

const jobFile = fields(
  {
    type: z.literal("task", "must be task: a job runs once and ends.").optional(),
    name: z
      .string()
      .min(1)
      .max(inputLimits.nameLength)
      .regex(/^\P{Cc}*$/u, "must not hold control characters.")
      .default("job"),
    image: line.refine(parseImage, "must be an image's name, such as python:3.13-slim, in lower case.").optional(),
    registry_auth: fields({ username: line, password: text.min(1) }).optional(),
    commands: oneOrMany(command, "a shell line").default([]),
    entrypoint: entrypoint.optional(),
    shell: line.regex(/^(sh|bash|\/.+)$/, "must be sh, bash or an absolute path.").optional(),
    user: line.regex(/^[^\s:]+(:[^\s:]+)?$/, "must be USER or USER:GROUP, by name or id.").optional(),
    working_dir: line.startsWith("/", "must be an absolute path.").optional(),
    env: env.default({}),
    resources: resourcesField.prefault({}),
    max_duration: durationOrOff.refine((seconds) => seconds !== 0, "must be at least 1s, or off.").optional(),
    stop_duration: durationOrOff.optional(),
    retry: retryField.optional(),
    on_oom: onOomField.default("fail"),
    on_disk_full: onDiskFullField.default("fail"),
    priority: z.int().min(0).max(100).default(0),
    fleets: oneOrMany(line, "a fleet's name").default([]),
  },
  Object.fromEntries([
    ...resourceKeys.map((key) => [key, `belongs under resources, as "resources.${key}".`]),
    ["ssh_config", 'belongs in a fleet file, which starts with "type: fleet".'],
    ...unsupportedKeys.map((key) => [key, "is not supported."]),
  ]),
).transform(
  (file): JobSpec => ({
    name: file.name,
    image: file.image,
    registryAuth: file.registry_auth,
    commands: file.commands,
    entrypoint: file.entrypoint,
    shell: file.shell,
    user: file.user,
    workingDir: file.working_dir,
    env: file.env,
    resources: file.resources,
    maxDurationSeconds: file.max_duration === "off" ? undefined : file.max_duration,
    stopDurationSeconds: file.stop_duration === "off" ? 0 : (file.stop_duration ?? DEFAULT_STOP_SECONDS),
    retry: file.retry,
    onOom: file.on_oom,
    onDiskFull: file.on_disk_full,
    priority: file.priority,
    fleets: file.fleets,
  }),
);

export function parseJob(document: unknown): Parsed<JobSpec> {
  const parsed = parseDocument(jobFile, document);
  if (!parsed.ok) return parsed;
  const problems = [...conflicts(parsed.value), ...excesses(parsed.value)];
  return problems.length > 0 ? { ok: false, problems } : parsed;
}

function* conflicts(spec: JobSpec): Generator<Problem> {
  if (!spec.image && !spec.entrypoint && spec.commands.length === 0) {
    yield { path: [], message: "A job needs commands, an image, or both." };
  }
  for (const [name, value] of Object.entries(spec.env)) {
    if (/\$\{\{\s*secrets\./.test(value)) yield { path: ["env", name], message: "stored secrets are not supported." };
  }
  for (const [index, command] of spec.commands.entries()) {
    const [unfilled] = /\$\{\{\s*(run|env|secrets)\.\w+\s*\}\}/.exec(command) ?? [];
    if (unfilled)
      yield { path: ["commands", index], message: `${unfilled} is not filled in here. Pass the value in env.` };
  }
  const growths = [
    ["on_oom", spec.onOom, spec.resources.memoryBytes.min],
    ["on_disk_full", spec.onDiskFull, spec.resources.diskBytes.min],
  ] as const;
  for (const [key, policy, start = 0] of growths) {
    if (typeof policy === "object" && policy.maxBytes < start) {
      yield { path: [key, "max"], message: `is less than the ${formatSize(start)} that the job starts with.` };
    }
  }
}

function* excesses(spec: JobSpec): Generator<Problem> {
  const measures: [Path, string, string, number][] = [
    [["commands"], "the script", commandScript(spec.commands), inputLimits.scriptBytes],
    [[], "The job", JSON.stringify(spec), inputLimits.specBytes],
  ];
  for (const [path, subject, content, limit] of measures) {
    const bytes = Buffer.byteLength(content);
    if (bytes <= limit) continue;
    yield { path, message: `${subject} is ${formatSize(bytes)}; the limit is ${formatSize(limit)}.` };
    return;
  }
}
