import { Annotations, Tags } from "aws-cdk-lib";
import {
  type ISubnet,
  type IVpc,
  Peer,
  PlacementGroup,
  PlacementGroupStrategy,
  Port,
  SecurityGroup,
  SubnetType,
  Vpc,
} from "aws-cdk-lib/aws-ec2";
import { Construct } from "constructs";
import { SUBNET_TAG, tagKeys } from "../core/capacity/instance.ts";
import type { Settings } from "./props.ts";
import { selectSubnets } from "./subnets.ts";

const DEFAULT_RULE_QUOTA = 60;
const NO_RULE_FOR_NODES =
  "clientCidrs fill the instances' security group, so the nodes of a job cannot reach each other. Give at most 58.";

/** Instances take SSH from the `link` function, and from nobody else but `clientCidrs`. They can reach each other on any port. */
export class Network extends Construct {
  readonly vpc: IVpc;
  readonly subnets: ISubnet[];
  readonly instances: SecurityGroup;
  readonly link: SecurityGroup;

  constructor(scope: Construct, id: string, props: Settings, deployment: string) {
    super(scope, id);
    const { vpc, clientCidrs = [] } = props;
    this.vpc =
      vpc ??
      new Vpc(this, "Vpc", {
        maxAzs: 3,
        natGateways: 0,
        subnetConfiguration: [{ name: "Public", subnetType: SubnetType.PUBLIC }],
        // Nothing is in that group, and emptying it would take a function of its own.
        restrictDefaultSecurityGroup: false,
      });
    this.subnets = selectSubnets(this, this.vpc, props);

    this.link = new SecurityGroup(this, "Link", { vpc: this.vpc, description: "The link function of Berth" });
    this.instances = new SecurityGroup(this, "Instances", { vpc: this.vpc, description: "The instances of Berth" });
    this.instances.addIngressRule(this.link, Port.SSH, "The control plane");
    // Release 0.1.0 let `clientCidrs` use up the security group's quota of rules. Such a stack must still deploy, so it
    // goes without the rule for nodes.
    if (clientCidrs.length === DEFAULT_RULE_QUOTA - 1)
      Annotations.of(this).addWarningV2("berth:nodes", NO_RULE_FOR_NODES);
    else this.instances.addIngressRule(this.instances, Port.allTraffic(), "The nodes of a job");
    // For jobs on several nodes. A cluster placement group can be in only one zone, so each subnet has its own.
    for (const [index, { subnetId }] of this.subnets.entries()) {
      const group = new PlacementGroup(this, `Cluster${index}`, { strategy: PlacementGroupStrategy.CLUSTER });
      Tags.of(group).add(tagKeys.deployment, deployment);
      Tags.of(group).add(SUBNET_TAG, subnetId);
    }
    for (const cidr of clientCidrs) this.instances.addIngressRule(Peer.ipv4(cidr), Port.SSH, "attach and exec");
  }
}
