import { DAY, GiB, HOUR, KiB, MINUTE, MiB, SECOND, TiB } from "./units.ts";

/** What a user may send. docs/jobs.md lists these. */
export const inputLimits = {
  /** A job file or a request's body. */
  documentBytes: 1 * MiB,
  /** Entries of a document's lists and maps, all together. 1,000 hosts behind a jump host come to about 26,000. */
  documentEntries: 50_000,
  /** Lists and maps inside each other. The deepest that Berth takes, a fleet's request, has six levels. */
  documentDepth: 32,
  /** The YAML library's time and memory grow with these. A line such as `  name: value` has six. */
  yamlTokens: 100_000,
  /** The problems that are reported for one document. Explaining tens of thousands would take seconds. */
  problems: 20,
  /** A job's spec as JSON. It must fit in a DynamoDB item of 400 KB. */
  specBytes: 128 * KiB,
  /** The script travels as one argument, and Linux allows an argument 128 KiB. */
  scriptBytes: 120 * KiB,
  fleetHosts: 1000,
  /** Each dispatch pass reads them all. */
  cloudFleets: 50,
  /** A host and its jump hosts. */
  hops: 5,
  /** The most that a Parameter Store value holds. An RSA key of 8,192 bits takes 6.3 KiB. */
  privateKeyBytes: 8 * KiB,
  fleetEnvBytes: 32 * KiB,
  /** A job's files as archives, all together. It is also the most that S3 takes in one PUT. */
  filesBytes: 5 * GiB,
  /** Each of a job's outputs, as an archive. */
  outputBytes: 200 * GiB,
  /** A path inside an output. Linux takes 4,096 bytes, which must also hold the folder that it is fetched into. */
  outputPathBytes: 3500,
  /** The `time_window` of a `utilization_policy`. Loading a model leaves a GPU idle for minutes. */
  leastIdleWindowSeconds: 300,
  /** The nodes of one job. Rank 0's record holds all their placements, and every record has all their addresses. */
  nodes: 128,
  files: 100,
  outputs: 20,
  volumes: 50,
  ports: 50,
  pathLength: 1000,
  /** The most that a Parameter Store value holds. */
  secretBytes: 8 * KiB,
  /** Parameter Store allows 40 reads a second, of ten secrets each. */
  secretsInJob: 50,
  nameLength: 100,
  idempotencyKeyLength: 255,
  labels: 50,
  labelValueLength: 256,
  /** The children of one array. */
  children: 1_000_000,
  /** One item of `each`, or one value of a matrix. A child's record holds it, and it becomes the child's variables. */
  itemBytes: 32 * KiB,
  /** The variables of one row of a CSV file. */
  columns: 500,
  /** The items of one `chunk`. They reach their host in one answer to a transfer request. */
  chunkBytes: 1 * MiB,
  /** The file of `each`, and the list that is uploaded for it. */
  itemListBytes: 256 * MiB,
  /** The jobs of one pipeline, and the length of each one's name. */
  steps: 1000,
  stepNameLength: 60,
  /** The specs of a pipeline's steps as JSON, each with the defaults. */
  pipelineBytes: 16 * MiB,
  /** Those specs, or a schedule's file, as gzip. They must fit in a DynamoDB item of 400 KB. */
  packedBytes: 300 * KiB,
  /** The entries of `depends_on`, and those of `inputs`. */
  dependencies: 1000,
  /** How many unfinished jobs may wait for one job, or use its outputs. One item lists them. */
  dependants: 5000,
  /** The longest name that a job can have is a pipeline's, a step's and an index. */
  referenceLength: 200,
  /** The entries of `notify`. */
  receivers: 10,
  urlLength: 2000,
  schedules: 1000,
  cronLines: 50,
  cronLength: 200,
  teams: 200,
  /** The entries of each of a team's lists, such as `members`, and the length of each. */
  teamPatterns: 1000,
  patternLength: 300,
  /** The construct's `teams`, as JSON. They travel in a request of CloudFormation's. */
  declaredTeamsBytes: 100 * KiB,
  /** The jobs that a team with limits may hold at once. One item lists them. */
  heldJobs: 5000,
  drainReasonLength: 200,
  /** Docker refuses less. */
  minMemoryBytes: 6 * MiB,
  minCpus: 0.01,
  durationSeconds: (365 * DAY) / SECOND,
} as const;

/** What one job may store. */
export const recordLimits = {
  attempts: 20,
  timelineEvents: 24,
  usagePoints: 64,
  /** The latest samples of an idle GPU, which are the evidence of `gpu_idle`. */
  idleSamples: 30,
  /** Text that an engine or a registry wrote. */
  detailLength: 600,
  /** How many of the fleets that a job names are kept as evidence. */
  namedFleets: 20,
  /** How many outputs a verdict names in one list. The attempt's `outputs` says what became of each. */
  namedOutputs: 3,
  /** How many of the paths that were left out of a job's outputs are named, and how much of each. */
  leftOutPaths: 3,
  leftOutPathLength: 200,
  logBytes: 4 * GiB,
  /** A shorter secret is not masked in logs, since ordinary output would match it. */
  maskedSecretBytes: 8,
  /** A host's record lists its jobs. */
  jobsOnHost: 1000,
  /** The rows in one item of daily totals, and their keys together. Further keys are added up under one. */
  totalsRows: 1000,
  totalsKeyBytes: 128 * KiB,
} as const;

/** Bounds on an array's children. */
export const arrayLimits = {
  /** How many are kept in the queue, ready for any room that appears. */
  waiting: { least: 16, most: 500 },
  /** How many may be unfinished at once, whatever the `concurrency`. The parent's record lists them. */
  open: 10_000,
  /** With up to this many open, each is read to see how it stands. With more, the index says which still have a host. */
  readWithoutIndex: 100,
  /** How many indexes the parent names for each reason. */
  examples: 3,
  /** How many reruns of its failures one array may have, and how long a chain of such reruns may grow. */
  reruns: 100,
  /** On a stack, the news of this long is gathered for one look at a parent. */
  gatherMs: 1 * SECOND,
} as const;

/** Bounds on the delivery of a notice. */
export const noticeLimits = {
  /** How long a receiver has to answer. */
  answerMs: 10 * SECOND,
  /** If a try has not been heard of after this long, its sender has died. */
  tryMs: 30 * SECOND,
  /** The pause before each further try. They come to nearly two hours. */
  pausesSeconds: [2, 10, 30, 120, 600, 1800, 3600],
} as const;

/** Bounds on the control plane's retries and waits. */
export const timeouts = {
  /** Attempts that may fail before their command starts, for a fault that another try can mend. */
  falseStarts: 3,
  /** How long Berth's own trouble, such as throttling, may delay a job. It is a bound only since every wait needs one. */
  ownTroubleMs: 1 * DAY,
  /** An attempt that has not started within `ownTroubleMs` is given up, once it has had this many executions. */
  generations: 20,
  /** The executions in which a defect may keep a container from starting. Syncs between them show if it has started. */
  generationsWithDefect: 3,
  /** How long a live execution can take to reach its next step: Lambda's retries and one backoff. */
  betweenStepsMs: 3 * MINUTE,
  /** How much of that may pass before a step starts it afresh. */
  renewalMs: 30 * SECOND,
  /** How long an order waits for its result. A pull from the cache, a create and a start each take less. */
  orderMs: 1 * SECOND,
  /** The pause before a step tries a silent host again. */
  redialSeconds: 5,
  /** How long a job's verdict waits for a log store that refuses the log outright. */
  logStoreMs: 5 * MINUTE,
  /** A host is lost after this many failed dials in a row. Elapsed time alone says nothing: laptops sleep. */
  failedDials: 5,
  /** Dials closer together than this are one piece of news, and count once. */
  dialSpacingMs: 20 * SECOND,
  /** The same, when the fault seems to be the control plane's own. */
  offlineDialSpacingMs: 15 * MINUTE,
  /** How long a ring of its doorbell shows that a silent host is alive. A busy one rings about once a minute. */
  aliveAfterRingMs: 5 * MINUTE,
  /** After a break in Berth's dialling, a silent host gets that long again, up to this many times in one silence. */
  excusedBreaks: 20,
  /** Hosts that fall silent within this long of each other have gone silent together. */
  togetherMs: 5 * MINUTE,
  /** How long such hosts keep their jobs with no sign of life. */
  sharedSilenceMs: 1 * HOUR,
  /** Longer than an enrolment can take. */
  enrolmentLeaseMs: 10 * MINUTE,
  /** How long an attach key can be used to log in. A connection that it has opened goes on. */
  attachKeyMs: 2 * MINUTE,
  /** How long a reader of a log waits for the job's host, before they get only what is stored. The CLI warns at 5 s. */
  liveLogMs: 4 * SECOND,
  /** The pause between a reader's calls on AWS. Each is an SSH login, and with it a line still shows within 3 s. */
  logPollMs: 1500,
  /** sshd and fail2ban lock out an address that fails to log in much more often. */
  enrolAgainMs: 1 * MINUTE,
  /** How long other jobs may keep taking the room, or the part of a limit, that a job is waiting for. */
  passedOverMs: 5 * MINUTE,
  /** A hold on a team's limit is written again before it is used, if it is this old. */
  holdRenewalMs: 30 * SECOND,
  /** A hold that has not been used or renewed for this long is dropped. Whoever wrote it has run out of time by then. */
  unusedHoldMs: 2 * MINUTE,
  /** How long a charge is remembered after it was counted. An attempt is charged only within `ownTroubleMs` of its end. */
  countedChargeMs: 2 * DAY,
  /** How long an index may take to show a new host. It usually takes less than a second. */
  indexLagMs: 5 * MINUTE,
  /** Longer than Lambda lets any function run. After a deploy, the last release's invocations have ended by then. */
  oldFunctionsMs: 16 * MINUTE,
  /** Longer than Lambda lets any function run, so any writer that was about to create a deleted item has died by then. */
  tombstoneMs: 1 * HOUR,
  /** Longer than the API may take over one request, so a job that it had promised to write by then will never come. */
  submissionMs: 5 * MINUTE,
  /** Longer than a fleet's apply takes, together with the time that an index needs to show its hosts. */
  unusedKeyMs: 15 * MINUTE,
  idempotencyKeyMs: 7 * DAY,
  /** A rerun cannot upload its files again, so it takes any that will be kept for this much longer. */
  rerunUploadsMs: 2 * DAY,
  /** How long the deletion of a large array may stand still, before the sweep takes it up again. */
  deletionMs: 2 * MINUTE,
  /** How long the work that follows an ending is left to its message, before the sweep takes it up. */
  followUpMs: 30 * SECOND,
  /** The pause before a job looks again for one that it depends on, whose parent is making it just then. */
  relistSeconds: 2,
  /** How long a pipeline's steps are kept for, if they cannot be made. */
  unmadeStepsMs: 7 * DAY,
  /** How often a schedule's files are kept from expiring. The shortest retention is a week. */
  scheduleFilesMs: 6 * HOUR,
  /** A sweep sends a delayed message for each schedule that is due within this long, so that its run starts on time. */
  scheduleLookaheadMs: 1 * MINUTE,
  /** The pause before dispatch tries again after a write for one job has failed, and before an event is sent again. */
  redispatchSeconds: 5,
  /** How long a job waits while every host that could run it is out of service. */
  outOfServiceMs: 1 * HOUR,
  /** The same, for an idle host whose disk is full: nothing of Berth's is going to free it. */
  fullDiskMs: 15 * SECOND,
  /** A host's record notes this often that its problem goes on. Only a fault that was seen this lately can end a job. */
  problemNoteMs: 30 * SECOND,
  recentFaultMs: 3 * MINUTE,
  /** The first dials after a break may fail at Berth's end without showing it, as when a laptop wakes before its VPN. */
  unbrokenDialsMs: 10 * MINUTE,
} as const;

/** How much one call does, which keeps every function far from its timeout. */
export const batchSizes = {
  /** A dispatch pass reads this many jobs of a lane at first. While it can serve them all, it reads on, up to the most. */
  laneDepth: { first: 16, most: 200 },
  /** With many lanes, a pass reads fewer jobs of each at first, so that they come to about this many. */
  frontJobs: 400,
  /** A pass that has read this many jobs reads no deeper. It leaves the rest to another pass. */
  passJobs: 2000,
  /** With more lanes than this, passes take turns at them. */
  lanes: 5000,
  /** How many queued jobs of format 1 one sweep sorts into their lanes. */
  migratedJobs: 2000,
  /** A queue this short lets every pass rewrite what each job waits for. */
  shortQueue: 10,
  /** In a longer queue, how many jobs have those numbers brought up to date after each sweep. */
  refreshedWaits: 200,
  hostsPerCheck: 25,
  /** In one sweep, which comes to 288,000 a day. */
  expiredJobs: 200,
  /** How many a sweep looks through to find those. */
  oldJobs: 1000,
  /** How many removed jobs one sweep advances, if their own messages were lost or they had to wait. */
  removedJobs: 200,
  /** How many parents one sweep advances, besides those that have a child on a host. */
  parents: 200,
  /** How many children of a removed array one invocation deletes. */
  removedChildren: 500,
  /** How many ended jobs one sweep follows up, if their own messages were lost. */
  followUps: 2000,
  /** The charges in one batch, and the batches in one sweep. */
  charges: 1000,
  chargeBatches: 20,
  /** A schedule's record holds its whole file. */
  schedulePage: 50,
  hostPage: 500,
  listPage: 100,
  /**
   * How many more entries of the index a page of a list reads, step by step, while few of them match its selectors. The first page
   * reads fewer, since a client that keeps a list live asks for it every second.
   */
  listScan: { firstPage: [900], laterPages: [900, 9000] },
  /** Lambda answers with at most 6 MB, and its answer escapes the page once more, which can double its size. */
  listPageBytes: 2 * MiB,
  /** The reports in one answer of a shim's. That answer passes through Lambda too. */
  reportBytes: 2 * MiB,
  logReadBytes: 1 * MiB,
  /** One page of a log that is read from its end. It holds several of the largest frames. */
  logTailBytes: 256 * KiB,
  /** One read of an array's list of items. */
  itemListBytes: 1 * MiB,
  /** One write of a host's to S3. */
  logWriteBytes: 16 * MiB,
  /** The bytes, or the URLs, in the answer to one transfer request. */
  transferBytes: 1 * MiB,
  transferUrls: 128,
  /** An input of up to this size comes with the list that names it, or is fetched beside others of that list. */
  smallOutputBytes: 64 * KiB,
  /** All the answers of one call, such as three full reads. As base64 they must fit in the 6 MB that Lambda takes. */
  transferCallBytes: 3 * MiB + 64 * KiB,
  /** Calls in flight from one function. */
  concurrency: 16,
} as const;

/** Bounds on what is launched. docs/ec2.md explains them. */
export const cloudLimits = {
  /** Instance types in each market that a job waits for. */
  typesTried: 5,
  /** Without `max_price`, nothing is launched at more than this many times the price of the best fit. */
  priceSpread: 3,
  /** Jobs in one launch. More would make a short burst leave a very large instance idle. */
  jobsPacked: 16,
  /** For an instance whose job asks for no disk. */
  defaultDiskBytes: 100 * GiB,
  /** What a gp3 volume of 16 TiB leaves for jobs. */
  diskBytes: 15 * TiB,
} as const;

/** Bounds on waiting for EC2. */
export const cloudTimeouts = {
  /** RunInstances allows a burst of five calls, and then two a second. Calls arrive unevenly, so two are left spare. */
  launchBurst: 3,
  launchSpacingMs: 500,
  /** TerminateInstances allows a burst of 100, and then five a second. */
  endings: { count: 60, inMs: 15 * SECOND },
  /** How long one launcher goes on launching. */
  launchingMs: 20 * SECOND,
  /** As long as its function may run. If a launcher dies, the next has to wait this long. */
  launcherLeaseMs: 1 * MINUTE,
  /** A launch with no clear answer is sent again after this long, by when the first call has timed out. */
  replayMs: 25 * SECOND,
  /** How long EC2's reads may not show a new instance. */
  lagMs: 3 * MINUTE,
  /** About how long EC2 goes on listing an instance that has been terminated. */
  listedAfterEndMs: 1 * HOUR,
  /** From the launch to a healthy shim. Five minutes is known to be too little for GPU images. */
  bootMs: 10 * MINUTE,
  /** The same, at most, when Berth's own trouble kept it from dialling meanwhile. It is less than `deadManMs`. */
  bootWithLinkDownMs: 25 * MINUTE,
  /** A boot is called late only if Berth has tried to log in within this long. */
  bootLookMs: 3 * MINUTE,
  /** When a new instance is looked at, ahead of the sweep; and the least time between two tries at its login. */
  bootChecksSeconds: [20, 30, 40, 50, 65, 80, 100],
  bootRedialMs: 8 * SECOND,
  /** The lease on a new instance's enrolment. It is short, so that a crash in one leaves time for another. */
  bootLeaseMs: 2 * MINUTE,
  /** Launches for one job that may end with no usable host. */
  failedLaunches: 3,
  /** How often a job on several nodes may get only some of its instances, and give them back. Each is billed for a minute. */
  shortLaunches: 6,
  /** How long Berth avoids an offer that has failed. */
  blockMs: 3 * MINUTE,
  /** The same, after a refusal that only a person can fix. */
  setupBlockMs: 30 * SECOND,
  /** How long launches for a fleet's `nodes.min` pause after a failure. */
  warmBlockMs: 1 * HOUR,
  /** How long nothing is launched after an instance has waited all its time to be dialled. */
  notDialledBlockMs: 10 * MINUTE,
  /** How long a job waits for EC2 capacity, unless its `retry` says otherwise. */
  shortageMs: 1 * HOUR,
  /** A job notes this often that its launches are still refused. Only a refusal this recent can end it. */
  refusalNoteMs: 1 * MINUTE,
  recentRefusalMs: 5 * MINUTE,
  /** The default `idle_duration`. */
  idleMs: 5 * MINUTE,
  /** How long an instance may take to terminate before that is an alarm. One with GPUs takes several minutes. */
  endingMs: 15 * MINUTE,
  /** How long an idle instance may be out of service. */
  ailingMs: 2 * MINUTE,
  /** Of EC2's two minutes of notice, what a job gets to exit in. The rest is for its outputs. */
  spotGraceMs: 1 * MINUTE,
  /** How long an instance with no job may hear nothing before it ends itself; and one that still holds a job's results. */
  deadManMs: 30 * MINUTE,
  deadManHoldingMs: 12 * HOUR,
  /** Between readings of the types and on-demand prices; of the spot prices; and after a failure. */
  catalogueMs: { types: 12 * HOUR, spot: 1 * HOUR, retry: 5 * MINUTE },
  /** How long a host's word on its memory stands, since a new image may differ. */
  memoryMs: 60 * DAY,
} as const;
