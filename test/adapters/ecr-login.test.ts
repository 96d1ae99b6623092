import { ECRClient } from "@aws-sdk/client-ecr";
import { expect, it, onTestFinished } from "vitest";
import { ecrLogin } from "../../adapters/aws/ecr-login.ts";
import { FakeAws } from "../support/fake-aws.ts";
import { ManualClock } from "../support/manual-clock.ts";

it("signs in to the repositories that are allowed and no others, and again before the token runs out", async () => {
  const [aws, clock] = [await FakeAws.start(), new ManualClock()];
  onTestFinished(() => aws.stop());
  aws.operations.GetAuthorizationToken = () => ({
    authorizationData: [{ authorizationToken: btoa(`AWS:at-${clock.now()}`) }],
  });
  const registry = "111111111111.dkr.ecr.eu-west-1.amazonaws.com";
  const login = ecrLogin(
    (region) => new ECRClient({ region, endpoint: aws.url }),
    [`${registry}/app`, `${registry}/ml/*`],
    clock,
  );

  expect(await login(`${registry}/app:1`)).toEqual({ username: "AWS", password: "at-0" });
  for (const other of [`${registry}/app2`, `${registry}.example.com/app`, "app"])
    expect(await login(other)).toBeUndefined();
  await clock.advance(8 * 3600_000);
  expect((await login(`${registry}/ml/train`)).password).toBe(`at-${clock.now()}`);
});
