// EC2 with state, spoken to by the real SDK. It has the quirks that lose instances: a client token counts only within
// its zone, reads lag, replies get lost, a shortage is an HTTP 500, and a launch can succeed and then end at once.
import { TYPES, ZONES } from "./ec2-types.ts";
import { FakeVpc } from "./fake-vpc.ts";

export const xml = (value) => {
  if (Array.isArray(value)) return value.map((item) => `<item>${xml(item)}</item>`).join("");
  if (typeof value !== "object") return String(value).replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return Object.entries(value)
    .map(([name, inner]) => (inner === undefined ? "" : `<${name}>${xml(inner)}</${name}>`))
    .join("");
};

/** `Filter.1.Value.2=x` becomes `{ Filter: [{ Value: [, "x"] }] }`. */
export function nested(query) {
  const root = {};
  for (const [key, value] of query) {
    const parts = key.split(".").map((part) => (/^\d+$/.test(part) ? part - 1 : part));
    let holder = root;
    for (const [index, part] of parts.slice(0, -1).entries()) {
      holder[part] ??= typeof parts[index + 1] === "number" ? [] : {};
      holder = holder[part];
    }
    holder[parts.at(-1)] = value;
  }
  return root;
}

export class Ec2Error extends Error {
  constructor(code, message = `${code}, in EC2's own words.`) {
    super(message);
    this.name = code;
    this.status = /^Insufficient.*Capacity|^Internal/.test(code) ? 500 : code === "RequestLimitExceeded" ? 503 : 400;
  }
}

const page = (items, { NextToken = 0 }, name) => {
  const end = Number(NextToken) + 10;
  return { [name]: items.slice(end - 10, end), nextToken: end < items.length ? end : undefined };
};

export class FakeEc2 {
  instances = [];
  /** As the stack's template has them. */
  placementGroups = [];
  types = structuredClone(TYPES);
  vpc = new FakeVpc();
  /** The KMS keys that spot's service role may use. A spot instance whose disk has any other ends at once. */
  keysGrantedToSpot = new Set();
  /** Each call's name and parameters. */
  calls = [];
  /** How long a new instance stays out of reads, stays pending, and stays shutting down. */
  lagMs = 0;
  pendingMs = 0;
  shutdownMs = 0;
  hasPrices = true;
  mostAtOnce = 0;
  now = () => Date.now();
  /** These may throw an `Ec2Error`; `after` may also return "lost", to drop the reply. */
  before = (_action, _parameters) => {};
  after = (_action, _parameters) => {};
  onLaunch = (_instance) => {};
  onEnd = (_instance) => {};
  onEvent = (_event) => {};
  #zones = new Map();

  get alive() {
    return this.instances.filter((instance) => this.stateOf(instance) !== "terminated");
  }

  stateOf({ launchedAt, endedAt }) {
    if (endedAt !== undefined) return this.now() - endedAt < this.shutdownMs ? "shutting-down" : "terminated";
    return this.now() - launchedAt < this.pendingMs ? "pending" : "running";
  }

  /** One that Berth did not launch. */
  plant(tags) {
    return this.#add({ tags, type: this.types[0], zone: ZONES[0] });
  }

  end(instance, code = "Client.UserInitiatedShutdown") {
    if (instance.endedAt !== undefined) return;
    Object.assign(instance, { endedAt: this.now(), reason: { code, message: `${code}: as EC2 puts it` } });
    this.onEnd(instance);
    this.#tell("EC2 Instance State-change Notification", instance, { state: "shutting-down" });
  }

  warn(instance) {
    this.#tell("EC2 Spot Instance Interruption Warning", instance, { "instance-action": "terminate" });
  }

  publicImage(parameter) {
    return `ami-${/arm64/.test(parameter) ? "a" : "0"}${/gpu/.test(parameter) ? "f" : "0"}000000`;
  }

  /** The Price List API's answer, whose items are JSON within JSON. */
  products({ NextToken = 0 }) {
    if (!this.hasPrices) throw new Ec2Error("AccessDeniedException", "not authorized to perform: pricing:GetProducts");
    const { list, nextToken } = page(this.types, { NextToken }, "list");
    const item = ({ name, price }) => ({
      product: { attributes: { instanceType: name } },
      terms: { OnDemand: { a: { priceDimensions: { b: { pricePerUnit: { USD: price.toFixed(10) } } } } } },
    });
    return { PriceList: list.map((one) => JSON.stringify(item(one))), NextToken: nextToken?.toString() };
  }

  async serve(Action, parameters, response) {
    this.calls.push({ action: Action, parameters });
    try {
      await this.before(Action, parameters);
      const answer = this[Action](parameters);
      if ((await this.after(Action, parameters)) === "lost") response.destroy();
      else response.end(`<${Action}Response>${xml(answer)}</${Action}Response>`);
    } catch (error) {
      if (!(error instanceof Ec2Error)) throw error;
      response
        .writeHead(error.status)
        .end(`<Response><Errors>${xml({ Error: { Code: error.name, Message: error.message } })}</Errors></Response>`);
    }
  }

  RunInstances(request) {
    const { ClientToken: token, InstanceType, ImageId, UserData = "", TagSpecification } = request;
    const network = this.vpc.attach(request);
    const zone = this.zoneOf(network.subnetId);
    const earlier = this.instances.find((one) => one.token === token && one.zone === zone);
    if (earlier && JSON.stringify(earlier.request) !== JSON.stringify(request))
      throw new Ec2Error("IdempotentParameterMismatch");
    if (earlier) return { instancesSet: [this.#view(earlier)] };

    const type = this.types.find(({ name }) => name === InstanceType);
    if (!(type.zones ?? ZONES).includes(zone)) throw new Ec2Error("Unsupported");
    if ((type.arch === "arm64") !== ImageId.startsWith("ami-a"))
      throw new Ec2Error("InvalidParameterValue", "The architecture does not match.");
    if (!/^[A-Za-z0-9+/=]{0,21848}$/.test(UserData)) throw new Ec2Error("InvalidUserData.Malformed");
    if (request.BlockDeviceMapping[0].Ebs.VolumeSize < 30) throw new Ec2Error("InvalidBlockDeviceMapping");
    if (type.cannotEncrypt) throw new Ec2Error("EncryptedVolumesNotSupported");
    const group = request.Placement?.GroupName;
    if (group && this.alive.some((one) => one.request?.Placement?.GroupName === group && one.zone !== zone))
      throw new Ec2Error("InvalidParameterValue", "A cluster placement group cannot span zones.");
    if (request.DryRun) throw new Ec2Error("DryRunOperation");
    const tags = TagSpecification.find(({ ResourceType }) => ResourceType === "instance").Tag.map(({ Key, Value }) => [
      Key,
      Value,
    ]);
    const instance = this.#add({
      token,
      request,
      type,
      zone,
      ...network,
      tags: Object.fromEntries(tags),
      isSpot: !!request.InstanceMarketOptions,
    });
    this.mostAtOnce = Math.max(this.mostAtOnce, this.alive.length);
    const view = this.#view(instance);
    this.onLaunch(instance);
    const { KmsKeyId } = request.BlockDeviceMapping[0].Ebs;
    if (instance.isSpot && KmsKeyId && !this.keysGrantedToSpot.has(KmsKeyId))
      this.end(instance, "Client.InvalidKMSKey.InvalidState");
    return { instancesSet: [{ ...view, instanceState: { name: "pending" } }] };
  }

  DescribeInstances({ Filter = [], ...rest }) {
    const field = (one, name) =>
      ({ "client-token": one.token, "instance-id": one.id, "instance-state-name": this.stateOf(one) })[name] ??
      one.tags[name.slice("tag:".length)];
    const found = this.instances.filter(
      (one) => this.#isListed(one) && Filter.every(({ Name, Value }) => Value.includes(field(one, Name))),
    );
    return page(
      found.map((one) => ({ instancesSet: [this.#view(one)] })),
      rest,
      "reservationSet",
    );
  }

  TerminateInstances({ InstanceId }) {
    const named = InstanceId.map((id) => this.instances.find((one) => one.id === id && this.#isListed(one)));
    if (named.includes(undefined)) throw new Ec2Error("InvalidInstanceID.NotFound");
    for (const one of named) this.end(one);
    return { instancesSet: named.map((one) => ({ instanceId: one.id, currentState: { name: this.stateOf(one) } })) };
  }

  GetConsoleOutput({ InstanceId, Latest }) {
    if (Latest && this.instances.find(({ id }) => id === InstanceId)?.type.isXen)
      throw new Ec2Error("UnsupportedOperation");
    return { output: btoa("cloud-init: failed to run user data\n") };
  }

  DescribeImages({ ImageId: [imageId] }) {
    if (imageId === "ami-deadbeef") throw new Ec2Error("InvalidAMIID.NotFound");
    const blockDeviceMapping = [{ deviceName: "/dev/sdb" }, { deviceName: "/dev/xvda", ebs: { volumeSize: 30 } }];
    return { imagesSet: [{ imageId, rootDeviceName: "/dev/xvda", blockDeviceMapping }] };
  }

  DescribeSubnets({ SubnetId }) {
    return {
      subnetSet: SubnetId.map((subnetId) => ({
        ...this.vpc.subnet(subnetId),
        availabilityZone: this.zoneOf(subnetId),
      })),
    };
  }

  DescribeRouteTables({ Filter: [{ Name, Value }], ...rest }) {
    if (Name !== "vpc-id") throw new Ec2Error("InvalidParameterValue", `The fake has no filter ${Name}.`);
    return page(
      this.vpc.routeTables.filter(({ vpcId }) => Value.includes(vpcId)),
      rest,
      "routeTableSet",
    );
  }

  DescribeSecurityGroups({ GroupId }) {
    const tagSet = Object.entries(this.vpc.groupTags).map(([key, value]) => ({ key, value }));
    return { securityGroupInfo: GroupId.map((groupId) => ({ groupId, tagSet })) };
  }

  DescribePlacementGroups({ Filter }) {
    const matches = ({ Tags }) =>
      Filter.every(({ Name, Value }) => Tags.some((tag) => `tag:${tag.Key}` === Name && Value.includes(tag.Value)));
    return { placementGroupSet: this.placementGroups.filter(matches).map(({ id }) => ({ groupName: id })) };
  }

  DescribeInstanceTypes(query) {
    const info = ({ name, cpus, gibibytes, arch, gpu, isMetal = false, isBurstable = false, cannotEncrypt }) => ({
      instanceType: name,
      currentGeneration: true,
      bareMetal: isMetal,
      burstablePerformanceSupported: isBurstable,
      ebsInfo: { encryptionSupport: cannotEncrypt ? "unsupported" : "supported" },
      supportedUsageClasses: ["on-demand", "spot"],
      vCpuInfo: { defaultVCpus: cpus },
      memoryInfo: { sizeInMiB: gibibytes * 1024 },
      processorInfo: { supportedArchitectures: [arch] },
      gpuInfo: gpu && { gpus: [{ ...gpu, mebibytes: undefined, memoryInfo: { sizeInMiB: gpu.mebibytes } }] },
    });
    return page(this.types.map(info), query, "instanceTypeSet");
  }

  DescribeInstanceTypeOfferings(query) {
    const offerings = this.types.flatMap(({ name, zones = ZONES }) =>
      zones.map((location) => ({ instanceType: name, location })),
    );
    return page(offerings, query, "instanceTypeOfferingSet");
  }

  DescribeSpotPriceHistory(query) {
    const prices = this.types.flatMap(({ name, price, zones = ZONES }) =>
      zones.map((zone) => ({
        instanceType: name,
        availabilityZone: zone,
        spotPrice: (price * (zone === ZONES[0] ? 0.4 : 0.3)).toFixed(6),
      })),
    );
    return page(this.hasPrices ? prices : [], query, "spotPriceHistorySet");
  }

  /** Of an instance or a placement group. */
  tagsOf(id) {
    const { Tags = [] } = this.placementGroups.find((group) => group.id === id) ?? {};
    return (
      this.instances.find((one) => one.id === id)?.tags ??
      Object.fromEntries(Tags.map(({ Key, Value }) => [Key, Value]))
    );
  }

  zoneOf(subnetId) {
    if (!this.#zones.has(subnetId)) this.#zones.set(subnetId, ZONES[this.#zones.size % ZONES.length]);
    return this.#zones.get(subnetId);
  }

  /** Its address is on loopback, and differs between the processes that run tests. */
  #add(facts) {
    const number = this.instances.length + 1;
    const address = `127.${1 + (process.pid % 250)}.${number >> 8}.${number & 255}`;
    const instance = { id: `i-${String(number).padStart(17, "0")}`, address, launchedAt: this.now(), ...facts };
    this.instances.push(instance);
    return instance;
  }

  #isListed({ launchedAt, endedAt = Number.POSITIVE_INFINITY }) {
    return this.now() - launchedAt >= this.lagMs && this.now() - endedAt < 3600_000;
  }

  #view(one) {
    const tagSet = Object.entries(one.tags).map(([key, value]) => ({ key, value }));
    const privateIpAddress = one.endedAt === undefined ? one.address : undefined;
    return {
      instanceId: one.id,
      clientToken: one.token,
      instanceState: { name: this.stateOf(one) },
      stateReason: one.reason,
      launchTime: new Date(one.launchedAt).toISOString(),
      reason:
        one.endedAt && `User initiated (${new Date(one.endedAt).toISOString().slice(0, 19).replace("T", " ")} GMT)`,
      privateIpAddress,
      tagSet,
    };
  }

  #tell(type, { id }, detail) {
    const time = new Date(this.now()).toISOString();
    this.onEvent({ source: "aws.ec2", time, "detail-type": type, detail: { "instance-id": id, ...detail } });
  }
}
