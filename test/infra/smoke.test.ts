// `npm run smoke`, on the synthesized bundles and the fake EC2, each of whose instances is a real sshd and engine.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, it } from "vitest";
import { Ec2Error } from "../support/fake-ec2.ts";
import { layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";
import { withRealInstances } from "../support/real-instances.ts";
import { Registry } from "../support/registry.ts";
import { Stack } from "../support/stack.ts";
import { ACCOUNT, arn } from "../support/template.ts";

const KEY = arn("kms", "key/1234abcd-12ab-34cd-56ef-1234567890ab");
const ROLE = `arn:aws:iam::${ACCOUNT}:role/Data`;

/** No public image can be pulled here. This `aws` fetches the job's credentials as the real one does, and uses none. */
const PROGRAMS = {
  "bin/bash": '#!/bin/sh\nexec sh "$@"\n',
  "bin/aws": `#!/bin/sh
wget -qO- --header "Authorization: $AWS_CONTAINER_AUTHORIZATION_TOKEN" "$AWS_CONTAINER_CREDENTIALS_FULL_URI" |
  grep -q AccessKeyId && echo assumed-role/Data/berth-session`,
};

describeInBed("the smoke test", () => {
  let stack, ec2, registry, image, haltAll, env;

  async function smoke(...flags) {
    let result;
    void promisify(execFile)(process.execPath, ["scripts/smoke.js", image, ...flags], { env })
      .catch((error) => error)
      .then((outcome) => {
        result = outcome;
      });
    const { code = 0, stdout, stderr } = await stack.sweepUntil(() => result);
    const rows = [...stdout.matchAll(/^(\w+) {2,}(\S.*?) {2,}/gm)].map(([, status, name]) => [name, status]);
    return { code, stdout, stderr, statuses: Object.fromEntries(rows) };
  }

  beforeAll(async () => {
    registry = await Registry.start();
    const programs = await layer(Object.entries(PROGRAMS).map(([name, content]) => ({ name, content })));
    image = registry.add("tools", { layers: [registry.busybox, programs] });
    const fleets = [{ name: "default", nodes: "0..", default_image: image }];
    stack = await Stack.deploy({ fleets, kmsKey: KEY, jobRoles: { data: ROLE } });
    ({ ec2 } = stack.aws);
    haltAll = withRealInstances(ec2);
    ({ env } = await stack.user("alice"));
  });
  afterAll(async () => {
    await haltAll?.();
    registry?.stop();
    await stack?.stop();
  });

  it("covers spot with a KMS key, a job's role and the default image, and leaves no instance", async () => {
    ec2.keysGrantedToSpot.add(KEY);
    const { code, stdout, statuses } = await smoke("--role=data", `--aws-cli-image=${image}`);
    const cases = ["A job", "A kill for memory", "The default image", "Spot", "Spot with a KMS key", "A job's role"];
    expect(statuses, stdout).toMatchObject(Object.fromEntries([...cases, "Back to zero"].map((name) => [name, "ok"])));
    const { request } = ec2.instances.find(({ isSpot }) => isSpot);
    expect([code, ec2.alive, request.BlockDeviceMapping[0].Ebs.KmsKeyId, stack.aws.sessions]).toMatchObject([
      0,
      [],
      KEY,
      [{ RoleArn: ROLE }],
    ]);
  });

  it("reports each failure in AWS's own words, without the account's number", async () => {
    ec2.before = (action, { DryRun }) => {
      if (action === "RunInstances" && !DryRun) throw new Ec2Error("UnauthorizedOperation", `${ROLE} may not launch.`);
    };
    expect(await smoke()).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("arn:aws:iam::ACCOUNT:role/Data may not launch"),
      statuses: { "A job": "failed", Spot: "failed", "Spot with a KMS key": "skipped", "A job's role": "skipped" },
    });
  });

  it("submits nothing when doctor fails, or a flag is unknown", async () => {
    ec2.vpc.mainRoutes = [];
    expect([await smoke(), await smoke("--rol=data")]).toMatchObject([
      { code: 1, stderr: "", statuses: { "Doctor: Subnets": "failed" } },
      { code: 2, stderr: expect.stringContaining("Usage: ") },
    ]);
  });
});
