// What the handlers need from the world. `adapters/aws/services.ts` provides it on AWS, and `local/` on a laptop.

import * as z from "zod";
import type { Check, UploadTicket } from "../../core/api/bodies.ts";
import type { AnswerOf } from "../../core/api/routes.ts";
import type { Clock } from "../../core/clock.ts";
import type { Archive, UploadForm } from "../../core/files/archive.ts";
import type { DialFault, Host } from "../../core/host/host.ts";
import type { Announcement } from "../../core/job/announcement.ts";
import type { Delivery } from "../../core/job/follow-up.ts";
import type { AttachKeyChange } from "../../core/protocol/attach.ts";
import type { Method, Params, PullAuth, Result } from "../../core/protocol/protocol.ts";
import type { Metric } from "../../core/stack/metrics.ts";
import type { ExecutionInput, Outcome } from "../../core/stack/state-machine.ts";
import type { Deploy } from "../../core/stack/upgrade.ts";
import type { BudgetAlert } from "../../core/team/budget.ts";
import type { CloudServices } from "./ec2.ts";
import type { AuditStore, CostStore, HostStore, JobStore, ScheduleStore, TeamStore } from "./store.ts";

export interface Services {
  clock: Clock;
  log: Log;
  jobs: JobStore;
  hosts: HostStore;
  schedules: ScheduleStore;
  teams: TeamStore;
  costs: CostStore;
  audit: AuditStore;
  logs: LogStore;
  blobs: BlobStore;
  secrets: SecretStore;
  /** This control plane's own login to the image's registry, if it has one. */
  registryLogin(image: string): Promise<PullAuth | undefined>;
  queues: Queues;
  executions: Executions;
  link: Link;
  receivers: Receivers;
  measure(metric: Metric, value: number, dimensions?: Record<string, string>): void;
  announceBudget(alert: BudgetAlert): Promise<void>;
  /** How long a finished job is kept, unless that is for ever. */
  retentionMs(): number | undefined;
  /** The rest are absent in local mode. */
  cloud?: CloudServices;
  roles?: JobRoles;
  events?: { publish(ending: Announcement): Promise<void> };
  /** The tasks of users' own state machines. Answering a token that is no longer waited on does nothing. */
  tasks?: { answer(token: string, job: Announcement["job"]): Promise<void> };
  diagnose?(): Promise<Check[]>;
  /** Only the function that sweeps has this. */
  latestDeploy?(): Promise<Deploy>;
}

/** The servers that notices go to. Nothing that this gives back holds any part of a URL. */
export interface Receivers {
  /** Why no notice would be sent to the URL, as far as the URL itself shows. */
  refusalOf(url: string): string | undefined;
  /** Never throws. */
  post(url: string, notice: Announcement): Promise<Omit<Delivery, "receiver">>;
}

export interface JobRoles {
  names: string[];
  region: string;
  /** Where an attempt fetches its credentials. */
  urlFor(attemptId: string): string;
  /** In the form that the SDKs take from such a URL. */
  assume(name: string, session: string): Promise<AnswerOf<"GET /v1/credentials/{attempt}">>;
}

export type ServicesWithEc2 = Services & { cloud: CloudServices };
export const hasCloud = (services: Services): services is ServicesWithEc2 => !!services.cloud;

export type Log = Record<"info" | "warn" | "error", (message: string, fields: Record<string, unknown>) => void>;

/** Attempts' logs. Offsets are the shim's, so writing the same bytes twice changes nothing. */
export interface LogStore {
  write(attemptId: string, offset: number, frames: Buffer): Promise<void>;
  /** Some of what is stored from `offset` on. It may end inside a frame. */
  read(attemptId: string, offset: number): Promise<Buffer>;
  /** How much is stored. That is known to be `atLeast` so much. */
  length(attemptId: string, atLeast: number): Promise<number>;
  /** Some of what is stored just before `end`. Unless it `startsWithFrame`, it is several frames long. */
  readBefore(attemptId: string, end: number): Promise<{ bytes: Buffer; startsWithFrame: boolean }>;
  delete(attemptId: string): Promise<void>;
  /** Lets a host store the log itself, where hosts can reach the store. */
  form?(attemptId: string): Promise<UploadForm>;
}

/** Archives of files and outputs. */
export interface BlobStore {
  /** Whether it has the upload, and will keep it `forMs`, or else for long enough to outlast any job. */
  holds(key: string, bytes: number, forMs?: number): Promise<boolean>;
  /** Makes an upload as good as new, if it is there, so that it does not expire. */
  renew(key: string): Promise<void>;
  /** Gives nothing if there is no such key. */
  read(key: string, offset: number, length: number): Promise<Buffer | undefined>;
  downloadUrl(key: string): Promise<string>;
  /** The URL accepts this content and no other. */
  uploadUrl(key: string, content: Archive): Promise<NonNullable<UploadTicket["upload"]>>;
  /** Deletes every key that starts with `prefix`. In local mode, a prefix with no slash at its end reaches no subfolder. */
  deleteUnder(prefix: string): Promise<void>;
  /** Hosts reach it by themselves, with URLs and forms; or else the control plane carries their bytes. */
  forHosts:
    | { form(prefix: string): Promise<UploadForm> }
    | {
        read(key: string, offset: number): Promise<Buffer>;
        write(key: string, offset: number, bytes: Buffer): Promise<void>;
      };
}

export interface SecretStore {
  /** `isConstant` says that no other value is ever put at this path, so that it may come from a cache. */
  get(path: string, isConstant?: boolean): Promise<string | undefined>;
  /** The values in the order of their paths, in as few calls as the store allows. */
  getAll(paths: string[]): Promise<(string | undefined)[]>;
  /** Paths at any depth, without the `folder`, which is empty or ends in a slash. */
  list(folder: string): Promise<{ name: string; updatedAt: string }[]>;
  put(path: string, value: string): Promise<void>;
  delete(path: string): Promise<void>;
}

/** The message names what has changed, which the indexes may not show yet. */
export const dispatchMessage = z.object({
  jobIds: z.array(z.string()).optional(),
  hosts: z.array(z.string()).optional(),
  isFromSweep: z.boolean().optional(),
});
export type DispatchMessage = z.infer<typeof dispatchMessage>;

export const checkMessage = z.object({
  hosts: z.array(z.string()),
  dispatch: dispatchMessage.optional(),
  /** The id of a job that has work to be done: see jobs/advance.ts. */
  advance: z.string().optional(),
  /** The name of a schedule that may be due. */
  schedule: z.string().optional(),
});

export const noticeMessage = z.object({ jobId: z.string() });

/** Messages are hints. Any may be lost or repeated, and the sweep sends each again. */
export interface Queues {
  dispatch(message: DispatchMessage): Promise<void>;
  check(message: z.infer<typeof checkMessage>, delaySeconds?: number): Promise<void>;
  /** Has a job's pending notices sent. */
  notify(jobId: string, delaySeconds?: number): Promise<void>;
  /** Has a parent or a removed job looked at. Calls for one job that come close together are merged. */
  advance(jobId: string): Promise<void>;
}

export interface Executions {
  /** Starting one that exists does nothing. */
  start(input: ExecutionInput): Promise<void>;
  /** So does answering a token that is no longer waited on. */
  answer(token: string, outcome: Outcome): Promise<void>;
}

/** Each call throws `Unreachable` if the host fails it. Any other error, such as `LinkUnavailable`, is Berth's own. */
export interface Link {
  /** Identifies the shim that `install` installs. */
  shimBuild: string;
  call<M extends Method>(host: Host, method: M, params: Params<M>): Promise<Result<M>>;
  /** Logs in, sends nothing, and returns the key that each hop showed. */
  meet(host: Host): Promise<string[]>;
  install(host: Host): Promise<void>;
  uninstall(host: Host): Promise<void>;
  /** Changes the attach keys on every hop, and returns for each why that failed, or "". Expired keys always go. */
  changeAttachKeys(host: Host, change: AttachKeyChange): Promise<string[]>;
}

export class Unreachable extends Error {
  override name = "Unreachable";
  readonly fault: DialFault;

  constructor(message: string, fault: DialFault = "network") {
    super(message);
    this.fault = fault;
  }
}
