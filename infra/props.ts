import type { RemovalPolicy } from "aws-cdk-lib";
import type { IVpc, SubnetSelection } from "aws-cdk-lib/aws-ec2";
import type { IRepository } from "aws-cdk-lib/aws-ecr";

/** Each is an AMI's id, or the name of an SSM parameter that holds one. It needs cloud-init, systemd and Docker. */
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

export interface BerthProps {
  /**
   * Where instances run.
   *
   * @default - a new VPC with a public subnet in each of up to three zones, and no NAT gateway
   */
  readonly vpc?: IVpc;

  /**
   * The instances' subnets. They need a way to the internet, or else to S3, the API, a registry and a Node mirror.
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
   * The most instances that may exist at once, over all fleets, counting those that are starting or ending.
   *
   * @default 10
   */
  readonly maxInstances?: number;

  /**
   * What instances boot, unless their fleet says otherwise.
   *
   * @default - Amazon's ECS-optimized Amazon Linux 2023, and for Graviton with a GPU its Deep Learning base image
   */
  readonly machineImages?: MachineImages;

  /**
   * Where users may SSH to instances from, which `attach` needs for ports, and `exec` for anything.
   *
   * @default - nowhere
   */
  readonly clientCidrs?: string[];

  /**
   * The ECR repositories that any job may pull from, with no login of its own.
   *
   * @default - none
   */
  readonly ecrRepositories?: IRepository[];

  /**
   * What becomes of job records, logs and outputs when the stack is destroyed.
   *
   * @default RemovalPolicy.RETAIN
   */
  readonly removalPolicy?: RemovalPolicy;
}
