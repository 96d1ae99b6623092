import {
  CreateInternetGatewayCommand,
  CreateRouteCommand,
  CreateSecurityGroupCommand,
  CreateSubnetCommand,
  CreateVpcCommand,
  DescribeImagesCommand,
  DescribeInstanceAttributeCommand,
  DescribeRouteTablesCommand,
  DescribeSubnetsCommand,
  DescribeVolumesCommand,
  EC2Client,
} from "@aws-sdk/client-ec2";
import { PricingClient } from "@aws-sdk/client-pricing";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { SSMClient } from "@aws-sdk/client-ssm";
import { afterAll, beforeAll, expect, it } from "vitest";
import { awsCatalogue } from "../../adapters/aws/catalogue.ts";
import { ec2Adapter } from "../../adapters/aws/ec2.ts";
import { readSubnets } from "../../adapters/aws/subnets.ts";
import { cloudFleetFile } from "../../core/capacity/fleet.ts";
import { emptyLedger } from "../../core/capacity/ledger.ts";
import { userData } from "../../core/capacity/user-data.ts";
import { systemClock as clock } from "../../core/clock.ts";
import { planPass } from "../../core/queue/pass.ts";
import { GiB } from "../../core/units.ts";
import { describeWithMoto, startMoto } from "../support/moto.ts";
import { queuedJob } from "../support/records.ts";

describeWithMoto("the EC2 adapter", () => {
  let moto, at, ec2, subnetIds;
  beforeAll(async () => {
    moto = await startMoto();
    at = { endpoint: moto.url, forcePathStyle: true, maxAttempts: 1 };
    ec2 = new EC2Client(at);
    subnetIds = (await ec2.send(new DescribeSubnetsCommand({}))).Subnets.slice(0, 2).map(({ SubnetId }) => SubnetId);
  });
  afterAll(() => moto?.stop());

  it("launches, finds and terminates its own instance, and sees no other deployment's", async () => {
    const [ours, theirs] = ["ours", "theirs"].map((name) =>
      ec2Adapter({ ec2, launcher: ec2, ssm: new SSMClient(at) }, name, clock),
    );
    const image = await ours.image(
      (await ec2.send(new DescribeImagesCommand({ Owners: ["amazon"] }))).Images[0].ImageId,
    );
    const { GroupId } = await ec2.send(new CreateSecurityGroupCommand({ GroupName: "g", Description: "g" }));
    const { id } = await ours.launch({
      clientToken: "token",
      type: "m6i.large",
      subnetId: subnetIds[0],
      securityGroupId: GroupId,
      spot: { maxPrice: 0.5 },
      imageId: image.id,
      disk: { device: image.device, gibibytes: 123 },
      userData: userData("ssh-ed25519 AAAA"),
      tags: { "berth-deployment": "ours", "berth-host": "default-1" },
    });

    expect([await ours.list(), await theirs.list()]).toMatchObject([[{ id, host: "default-1", state: "running" }], []]);
    const { UserData } = await ec2.send(
      new DescribeInstanceAttributeCommand({ InstanceId: id, Attribute: "userData" }),
    );
    expect(atob(UserData.Value)).toBe(userData("ssh-ed25519 AAAA"));
    expect((await ec2.send(new DescribeVolumesCommand({}))).Volumes).toMatchObject([{ Size: 123, Encrypted: true }]);
    await ours.terminate(id);
    expect([await ours.list(), await ours.terminate("i-0123456789abcdef0")]).toEqual([[], undefined]);
  });

  it("reads the stack's tags and a subnet's way out, and gets an address in a subnet that gives none", async () => {
    const { VpcId } = (await ec2.send(new CreateVpcCommand({ CidrBlock: "10.9.0.0/16" }))).Vpc;
    const { SubnetId } = (await ec2.send(new CreateSubnetCommand({ VpcId, CidrBlock: "10.9.0.0/24" }))).Subnet;
    const TagSpecifications = [{ ResourceType: "security-group", Tags: [{ Key: "acme:cost-center", Value: "42" }] }];
    const group = { VpcId, GroupName: "tagged", Description: "tagged", TagSpecifications };
    const { GroupId } = await ec2.send(new CreateSecurityGroupCommand(group));
    expect(await readSubnets(ec2, [SubnetId])).toMatchObject([{ wayOut: { kind: "none" } }]);

    const { InternetGatewayId } = (await ec2.send(new CreateInternetGatewayCommand({}))).InternetGateway;
    const Filters = [{ Name: "vpc-id", Values: [VpcId] }];
    const [{ RouteTableId }] = (await ec2.send(new DescribeRouteTablesCommand({ Filters }))).RouteTables;
    const route = { RouteTableId, DestinationCidrBlock: "0.0.0.0/0", GatewayId: InternetGatewayId };
    await ec2.send(new CreateRouteCommand(route));
    const adapter = ec2Adapter({ ec2, launcher: ec2, ssm: new SSMClient(at) }, "third", clock);
    const { asksForAddress, stackTags } = await adapter.launchSettings(SubnetId, GroupId);
    expect(stackTags).toEqual({ "acme:cost-center": "42" });

    const [{ ImageId }] = (await ec2.send(new DescribeImagesCommand({ Owners: ["amazon"] }))).Images;
    const { id } = await adapter.launch({
      clientToken: "another",
      type: "m6i.large",
      subnetId: SubnetId,
      securityGroupId: GroupId,
      asksForAddress,
      imageId: ImageId,
      disk: { device: "/dev/xvda", gibibytes: 30 },
      userData: "",
      tags: { ...stackTags, "berth-deployment": "third" },
    });
    expect(await adapter.list()).toMatchObject([{ id, publicAddress: expect.any(String) }]);
  });

  it("reads EC2's real types, and from them chooses ones that fit", async () => {
    const s3 = new S3Client(at);
    await s3.send(new CreateBucketCommand({ Bucket: "bucket" }));
    const source = awsCatalogue({
      ec2,
      pricing: new PricingClient(at),
      s3,
      bucket: "bucket",
      region: "us-east-1",
      subnetIds,
      clock,
    });
    expect(await source.read()).toBeUndefined();
    // It has no Price List API.
    await expect(source.refresh()).rejects.toThrow();
    const catalogue = await source.read();
    expect([
      catalogue.types.length > 500,
      catalogue.types.filter(({ name }) => /^(mac|inf|trn|g4ad|g6f|f\d)/.test(name)),
    ]).toEqual([true, []]);

    const cloud = {
      catalogue,
      ledger: emptyLedger(),
      fleets: [cloudFleetFile.parse({ name: "default", nodes: "0.." })],
      maxInstances: 10,
      images: {},
    };
    const chosen = (resources) => {
      const [{ offer }] = planPass([queuedJob({ resources })], [], cloud, 0).launches;
      return { ...catalogue.types.find(({ name }) => name === offer.type), price: offer.price };
    };
    expect(chosen({ memory: "8GB" })).toMatchObject({
      arch: "x86",
      isOdd: false,
      price: null,
      memoryBytes: expect.toSatisfy((bytes) => bytes > 8 * GiB && bytes <= 16 * GiB),
    });
    expect(chosen({ cpu: "arm:4" })).toMatchObject({ arch: "arm", cpus: 4 });
    expect(chosen({ gpu: "24GB.." }).gpus).toMatchObject({ count: 1, name: expect.stringMatching(/^(A10G|L4)$/) });
    expect(chosen({ gpu: "H100:8" }).name).toBe("p5.48xlarge");
  });
});
