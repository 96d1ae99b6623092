// Launching is allowed only with this deployment's tag, into its own subnets, and terminating only under that tag.
import { Stack } from "aws-cdk-lib";
import { PolicyStatement } from "aws-cdk-lib/aws-iam";
import { tagKeys } from "../core/capacity/instance.ts";
import type { Network } from "./network.ts";

/** `parameters` are the SSM parameters, besides Amazon's own, that name machine images. */
export function ec2Rights(network: Network, deployment: string, parameters: string[]) {
  const stack = Stack.of(network);
  const arn = (resource: string, account?: string) => stack.formatArn({ service: "ec2", resource, account });
  const allow = (actions: string[], resources: string[], StringEquals?: Record<string, string>) =>
    new PolicyStatement({ actions, resources, conditions: StringEquals && { StringEquals } });
  const made = ["instance", "volume", "network-interface", "spot-instances-request"].map((kind) => arn(`${kind}/*`));
  // A shared VPC's subnets are another account's.
  const subnets = network.subnets.map(({ subnetId }) => arn(`subnet/${subnetId}`, "*"));
  const images = [arn("image/*", "*"), arn("snapshot/*", "*")];
  const inParameterStore = (name: string, account?: string) =>
    stack.formatArn({ service: "ssm", resource: `parameter${name}`, account });

  return {
    launch: [
      allow(["ec2:RunInstances"], [...images, ...subnets, arn(`security-group/${network.instances.securityGroupId}`)]),
      allow(["ec2:RunInstances"], [arn("placement-group/*")], {
        [`aws:ResourceTag/${tagKeys.deployment}`]: deployment,
      }),
      allow(["ec2:DescribePlacementGroups"], ["*"]),
      allow(["ec2:RunInstances"], made, { [`aws:RequestTag/${tagKeys.deployment}`]: deployment }),
      allow(["ec2:CreateTags"], made, { "ec2:CreateAction": "RunInstances" }),
      // An account's first spot request makes this role.
      allow(
        ["iam:CreateServiceLinkedRole"],
        [stack.formatArn({ service: "iam", region: "", resource: "role/aws-service-role/spot.amazonaws.com/*" })],
        {
          "iam:AWSServiceName": "spot.amazonaws.com",
        },
      ),
    ],
    readImages: [
      allow(["ec2:DescribeImages"], ["*"]),
      allow(
        ["ssm:GetParameter"],
        [inParameterStore("/aws/service/*", "*"), ...parameters.map((name) => inParameterStore(name))],
      ),
    ],
    readNetwork: [allow(["ec2:DescribeSubnets", "ec2:DescribeRouteTables"], ["*"])],
    // The stack's tags are read from its security group.
    readTags: [allow(["ec2:DescribeSecurityGroups"], ["*"])],
    inspectAndTerminate: [
      allow(["ec2:DescribeInstances"], ["*"]),
      allow(["ec2:TerminateInstances", "ec2:GetConsoleOutput"], [arn("instance/*")], {
        [`aws:ResourceTag/${tagKeys.deployment}`]: deployment,
      }),
    ],
    // Lambda uses these itself, for a function in a VPC, and checks them against every resource.
    joinVpc: [
      allow(
        [
          "ec2:CreateNetworkInterface",
          "ec2:DescribeNetworkInterfaces",
          "ec2:DescribeSubnets",
          "ec2:DeleteNetworkInterface",
          "ec2:AssignPrivateIpAddresses",
          "ec2:UnassignPrivateIpAddresses",
        ],
        ["*"],
      ),
    ],
    readCatalogue: [
      allow(
        [
          "ec2:DescribeSubnets",
          "ec2:DescribeInstanceTypes",
          "ec2:DescribeInstanceTypeOfferings",
          "ec2:DescribeSpotPriceHistory",
          "pricing:GetProducts",
        ],
        ["*"],
      ),
    ],
  };
}
