// The fake EC2's one VPC. Any subnet exists. Unless a test says otherwise, it is public and gives out addresses.
const VPC = "vpc-1";
const LOCAL = { destinationCidrBlock: "10.0.0.0/16", gatewayId: "local", state: "active" };

export const defaultRoute = (target, state = "active") => ({ destinationCidrBlock: "0.0.0.0/0", ...target, state });

export class FakeVpc {
  /** The routes of the main table, which serves every subnet that has no `routes` of its own. */
  mainRoutes = [defaultRoute({ gatewayId: "igw-1" })];
  /** By id: `routes`, `givesAddress` and `blockMode`. */
  subnets = new Map();
  /** CloudFormation puts the stack's tags on its security group, beside its own. */
  groupTags = { "aws:cloudformation:stack-name": "Berth" };

  subnet(subnetId) {
    const { givesAddress = true, blockMode = "off" } = this.subnets.get(subnetId) ?? {};
    return {
      subnetId,
      vpcId: VPC,
      mapPublicIpOnLaunch: givesAddress,
      blockPublicAccessStates: { internetGatewayBlockMode: blockMode },
    };
  }

  get routeTables() {
    const table = (association, routes) => ({
      vpcId: VPC,
      associationSet: [association],
      routeSet: [LOCAL, ...routes],
    });
    const own = [...this.subnets].flatMap(([subnetId, { routes }]) =>
      routes ? table({ subnetId, main: false }, routes) : [],
    );
    return [table({ main: true }, this.mainRoutes), ...own];
  }

  /** What an instance that is launched with this request gets. */
  attach(request) {
    const [{ SubnetId, AssociatePublicIpAddress }] = request.NetworkInterface ?? [request];
    const { givesAddress = true, blockMode = "off", routes = this.mainRoutes } = this.subnets.get(SubnetId) ?? {};
    const hasPublicAddress = AssociatePublicIpAddress ? AssociatePublicIpAddress === "true" : givesAddress;
    const route = routes.find(
      ({ destinationCidrBlock, state }) => destinationCidrBlock === "0.0.0.0/0" && state === "active",
    );
    const hasWayOut = !!route && (!route.gatewayId || (hasPublicAddress && blockMode === "off"));
    return { subnetId: SubnetId, hasPublicAddress, hasWayOut };
  }
}
