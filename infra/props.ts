import { Duration, RemovalPolicy, Token } from "aws-cdk-lib";
import type { IVpc, SubnetSelection } from "aws-cdk-lib/aws-ec2";
import type { IRepository } from "aws-cdk-lib/aws-ecr";
import type { IManagedPolicy, IRole } from "aws-cdk-lib/aws-iam";
import type { IKey } from "aws-cdk-lib/aws-kms";
import { RetentionDays } from "aws-cdk-lib/aws-logs";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import { cloudFleetFile, machineImages } from "../core/capacity/fleet.ts";
import { inputLimits } from "../core/limits.ts";
import { describeProblem, parseDocument } from "../core/spec/problems.ts";
import { teamFile } from "../core/spec/team-file.ts";
import { formatSize } from "../core/units.ts";

/** Each is an AMI's id, or the name of an SSM parameter that holds one. The AMI needs cloud-init, systemd and Docker. */
export interface MachineImages {
  readonly x86?: string;
  readonly arm?: string;
  readonly x86_gpu?: string;
  readonly arm_gpu?: string;
}

/** A cloud fleet's file. docs/ec2.md has its keys. */
export interface FleetFile {
  readonly name: string;
  readonly nodes: string | number;
  readonly [key: string]: unknown;
}

/** A team's file. docs/teams.md has its keys. */
export interface TeamFile {
  readonly name: string;
  readonly [key: string]: unknown;
}

/** The table and the bucket that a destroyed stack has left behind. */
export interface RetainedStorage {
  readonly tableName: string;
  readonly bucketName: string;
}

export interface BerthProps {
  /**
   * The VPC that instances run in.
   *
   * @default - a new VPC with a public subnet in each of up to three zones, and no NAT gateway
   */
  readonly vpc?: IVpc;

  /**
   * The instances' subnets, up to 16. They need a route to the internet, or else to S3, the API, a registry and a Node
   * mirror.
   *
   * @default - the VPC's private subnets that have egress, or else its public ones
   */
  readonly subnets?: SubnetSelection;

  /**
   * The cloud fleets that the stack starts with. Admins can apply more.
   *
   * @default [{ name: "default", nodes: "0.." }]
   */
  readonly fleets?: FleetFile[];

  /**
   * The teams that the stack defines. Only a deploy can change these teams. Admins can apply more.
   *
   * @default - none, so everyone is in `default`, which has no limits
   */
  readonly teams?: TeamFile[];

  /**
   * The most instances that may exist at once, over all fleets, counting those that are starting or ending.
   *
   * @default 10
   */
  readonly maxInstances?: number;

  /**
   * The machine images that instances boot from, unless their fleet names others.
   *
   * @default - Amazon's ECS-optimized Amazon Linux 2023, and for Graviton with a GPU its Deep Learning base image
   */
  readonly machineImages?: MachineImages;

  /**
   * The address ranges from which users may SSH to instances. `berth exec` needs this, and so does port forwarding.
   *
   * @default - none
   */
  readonly clientCidrs?: string[];

  /**
   * The ECR repositories that any job may pull from, with no login of its own. A name may end in `*`.
   *
   * @default - none
   */
  readonly ecrRepositories?: IRepository[];

  /**
   * The IAM roles that any job may use. A job chooses one by giving its key in this map as `role`.
   *
   * @default - none
   */
  readonly jobRoles?: Record<string, IRole>;

  /**
   * The permissions boundary for every role that the construct creates.
   *
   * @default - none
   */
  readonly permissionsBoundary?: IManagedPolicy;

  /**
   * The key for the table, the bucket, secrets and instances' disks. If the account's default key for EBS is one of
   * your own, name that or another here, or no instance will start. Spot's service role is added to the policy of
   * a key that this app makes. An imported key needs a grant for that role: see docs/deploy.md.
   *
   * @default - keys that AWS manages
   */
  readonly kmsKey?: IKey;

  /**
   * How long a job's record, logs and outputs are kept after its end, in whole days and at least seven.
   *
   * @default Duration.days(90)
   */
  readonly retention?: Duration;

  /**
   * How long the control plane's own logs are kept.
   *
   * @default RetentionDays.ONE_MONTH
   */
  readonly logRetention?: RetentionDays;

  /**
   * The table's warm throughput, in write units a second: 4,000 or more. AWS charges once for it, and it cannot
   * be lowered. 8,000 is enough for a first burst of 200 jobs a second.
   *
   * @default - a new table's 4,000, which grows by itself with each peak
   */
  readonly warmWriteUnits?: number;

  /**
   * The topic that alarms are sent to.
   *
   * @default - none, so alarms only show in CloudWatch
   */
  readonly alarmTopic?: ITopic;

  /**
   * What becomes of job records, logs and outputs when the stack is destroyed. A first deploy that fails keeps nothing,
   * whichever is chosen.
   *
   * @default RemovalPolicy.RETAIN
   */
  readonly removalPolicy?: RemovalPolicy;

  /**
   * The table and the bucket of a stack that has been destroyed, to use instead of new ones. Give the same `kmsKey`
   * and `retention` as that stack had. This table and bucket are kept even when this stack is destroyed.
   *
   * @default - the stack makes its own
   */
  readonly retained?: RetainedStorage;
}

const NEW_TABLE_WRITE_UNITS = 4000;

export type Settings = ReturnType<typeof withDefaults>;

/** Throws at what would otherwise fail only after the deploy. */
export function withDefaults(props: BerthProps) {
  const settings = {
    ...props,
    fleets: props.fleets ?? [{ name: "default", nodes: "0.." }],
    teams: props.teams ?? [],
    maxInstances: props.maxInstances ?? 10,
    machineImages: props.machineImages ?? {},
    ecrRepositories: props.ecrRepositories ?? [],
    jobRoles: props.jobRoles ?? {},
    retention: props.retention ?? Duration.days(90),
    logRetention: props.logRetention ?? RetentionDays.ONE_MONTH,
    removalPolicy: removalPolicyOf(props),
  };
  const { fleets, teams, maxInstances, retention } = settings;
  const known = Object.entries(settings.machineImages).filter(([, image]) => !Token.isUnresolved(image));
  const checks = [
    ["machineImages", parseDocument(machineImages, Object.fromEntries(known))] as const,
    ...fleets.map((fleet) => [`The fleet ${fleet.name}`, parseDocument(cloudFleetFile, fleet)] as const),
    ...teams.map((team) => [`The team ${team.name}`, parseDocument(teamFile, team)] as const),
  ];
  for (const [subject, parsed] of checks)
    if (!parsed.ok) throw new Error(`${subject}: ${parsed.problems.map(describeProblem).join(" ")}`);
  if (new Set(fleets.map(({ name }) => name)).size < fleets.length) throw new Error("Two fleets have the same name.");
  if (new Set(teams.map(({ name }) => name)).size < teams.length) throw new Error("Two teams have the same name.");
  if (teams.length > inputLimits.teams || JSON.stringify(teams).length > inputLimits.declaredTeamsBytes)
    throw new Error(
      `There may be up to ${inputLimits.teams} teams, of ${formatSize(inputLimits.declaredTeamsBytes)} in all.`,
    );
  if (props.retained && (props.removalPolicy === RemovalPolicy.DESTROY || props.warmWriteUnits))
    throw new Error(
      "With retained, the stack does not own the table and the bucket, so it cannot destroy them or set warmWriteUnits.",
    );
  if (!Number.isInteger(maxInstances) || maxInstances < 0 || maxInstances > inputLimits.fleetHosts) {
    throw new Error(`maxInstances must be a whole number up to ${inputLimits.fleetHosts}.`);
  }
  const tooLarge = fleets.find((fleet) => cloudFleetFile.parse(fleet).nodes.min > maxInstances);
  if (tooLarge) throw new Error(`The fleet ${tooLarge.name} keeps more nodes than maxInstances allows.`);
  if (retention.toDays() < 7) throw new Error("retention must be at least seven days.");
  if (props.kmsKey?.keyArn.includes(":alias/"))
    throw new Error("kmsKey must be a key and not an alias, because IAM gives no rights to a key through its alias.");
  if (props.alarmTopic?.fifo)
    throw new Error("alarmTopic must be a standard topic: CloudWatch cannot send to a FIFO one.");
  const { warmWriteUnits = NEW_TABLE_WRITE_UNITS } = settings;
  if (!Number.isInteger(warmWriteUnits) || warmWriteUnits < NEW_TABLE_WRITE_UNITS)
    throw new Error("warmWriteUnits must be a whole number, of 4,000 or more.");
  return settings;
}

function removalPolicyOf({ removalPolicy = RemovalPolicy.RETAIN }: BerthProps): RemovalPolicy {
  if (removalPolicy === RemovalPolicy.SNAPSHOT)
    throw new Error(
      "removalPolicy must be retain or destroy: CloudFormation takes no snapshot of a table or a bucket.",
    );
  // A plain RETAIN would also keep the empty table and bucket of a first deploy that was rolled back.
  return removalPolicy === RemovalPolicy.RETAIN ? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE : removalPolicy;
}
