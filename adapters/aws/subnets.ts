// Reads how each of the stack's subnets reaches the internet, from its real routes.
import {
  DescribeSubnetsCommand,
  type EC2Client,
  paginateDescribeRouteTables,
  type RouteTable,
  type Subnet,
} from "@aws-sdk/client-ec2";

export type WayOut =
  /** An internet gateway serves only those instances that have a public address. */
  | { kind: "internet"; through: string }
  /** A NAT gateway, a transit gateway, an appliance or the like. What lies behind it cannot be seen from here. */
  | { kind: "forwarded"; through: string }
  /** No default route, but routes to endpoints or to other networks, which may be all that instances need. */
  | { kind: "partial" }
  | { kind: "none"; because: string };

export interface SubnetFacts {
  id: string;
  wayOut: WayOut;
  /** Whether an instance gets a public address here without asking for one. */
  givesAddress: boolean;
}

export async function readSubnets(client: EC2Client, SubnetIds: string[]): Promise<SubnetFacts[]> {
  const { Subnets = [] } = await client.send(new DescribeSubnetsCommand({ SubnetIds }));
  // By VPC, because a subnet with no table of its own uses the main one, which does not list that subnet.
  const Filters = [{ Name: "vpc-id", Values: [...new Set(Subnets.flatMap(({ VpcId }) => VpcId ?? []))] }];
  const tables: RouteTable[] = [];
  for await (const { RouteTables = [] } of paginateDescribeRouteTables({ client, pageSize: 100 }, { Filters }))
    tables.push(...RouteTables);

  return Subnets.map((subnet) => {
    const table =
      tables.find(({ Associations }) => Associations?.some(({ SubnetId }) => SubnetId === subnet.SubnetId)) ??
      tables.find(({ VpcId, Associations }) => VpcId === subnet.VpcId && Associations?.some(({ Main }) => Main));
    return { id: subnet.SubnetId ?? "", wayOut: wayOutOf(subnet, table), givesAddress: !!subnet.MapPublicIpOnLaunch };
  });
}

function wayOutOf({ BlockPublicAccessStates }: Subnet, table: RouteTable | undefined): WayOut {
  const routes = table?.Routes ?? [];
  const route = routes.find(({ DestinationCidrBlock }) => DestinationCidrBlock === "0.0.0.0/0");
  if (!route) {
    const leadsElsewhere = routes.some(({ GatewayId, State }) => GatewayId !== "local" && State === "active");
    return leadsElsewhere ? { kind: "partial" } : { kind: "none", because: "it has no route that leaves the VPC" };
  }
  const through =
    route.GatewayId ?? route.NatGatewayId ?? route.TransitGatewayId ?? route.NetworkInterfaceId ?? "its default route";
  if (route.State === "blackhole") return { kind: "none", because: `its route leads to ${through}, which is gone` };
  if (!through.startsWith("igw-")) return { kind: "forwarded", through };
  // Even when it blocks only what comes in, Block Public Access lets nothing out except through a NAT gateway.
  return (BlockPublicAccessStates?.InternetGatewayBlockMode ?? "off") === "off"
    ? { kind: "internet", through }
    : { kind: "none", because: `VPC Block Public Access closes ${through}` };
}
