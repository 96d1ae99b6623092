// Secrets in the fake Parameter Store, which refuses what the real one does.

import { SSMClient } from "@aws-sdk/client-ssm";
import fc from "fast-check";
import { afterEach, beforeEach, expect, it } from "vitest";
import { ssmSecrets } from "../../adapters/aws/ssm-secrets.ts";
import { storesIn } from "../../adapters/store/stores.ts";
import { createApi } from "../../control/api/api.ts";
import { systemClock as clock } from "../../core/clock.ts";
import { inputLimits } from "../../core/limits.ts";
import { openDatabase } from "../../local/database.ts";
import { AwsError, FakeAws } from "../support/fake-aws.ts";

const PATH = "secrets/a";
const longest = (unit) => unit.repeat(inputLimits.secretBytes / Buffer.byteLength(unit));

let aws, secrets, request;
beforeEach(async () => {
  aws = await FakeAws.start();
  secrets = ssmSecrets(new SSMClient({ endpoint: aws.url, maxAttempts: 1 }), "/berth", clock);
  const api = createApi(
    { ...storesIn(await openDatabase(undefined, clock)), secrets, clock, log: { error() {} }, retentionMs() {} },
    () => ({ name: "admin", isAdmin: true }),
  );
  request = (method, path, body) => api.request(`/v1/secrets${path}`, { method, body: JSON.stringify(body) });
});
afterEach(() => aws.stop());

it.each([
  ["a template", "Hello, {{ name }}"],
  ["a reference to a parameter", "{{ssm:/other}}"],
  ["nested JSON", '{"a":{"b":{}}}'],
  ["8 KiB of braces", longest("{{}}")],
  ["8 KiB that splits inside a letter", longest("{{😀}}")],
  ["8 KiB of plain text", longest("x")],
])("keeps %s, lists it once, and removes all of it", async (_, value) => {
  expect([(await request("PUT", "/a", { value })).status, await secrets.get(PATH)]).toEqual([200, value]);
  expect((await (await request("GET", "")).json()).secrets).toMatchObject([{ name: "a" }]);
  expect([(await request("DELETE", "/a")).status, aws.parameters.size]).toEqual([200, 0]);
});

it("reads many at once, in the order asked for, whether they are plain, long or missing", async () => {
  const values = Array.from({ length: 23 }, (_, index) => [`value ${index}`, longest("{{}}"), undefined][index % 3]);
  const paths = values.map((_, index) => `secrets/s${99 - index}`);
  for (const [index, value] of values.entries()) if (value) await secrets.put(paths[index], value);
  expect([await secrets.getAll(paths), await secrets.getAll([])]).toEqual([values, []]);
});

it("refuses one byte more than the limit, and says what the limit is", async () => {
  const answer = await request("PUT", "/a", { value: `${longest("{{}}")}x` });
  expect([answer.status, (await answer.json()).detail]).toEqual([400, expect.stringContaining("8 KiB")]);
});

it("reads back whatever was set last, and keeps nothing of earlier values", async () => {
  const text = fc.string({
    unit: fc.constantFrom("{{", "}}", "{", "é", "😀", "\n", ":", "a"),
    minLength: 1,
    maxLength: 9,
  });
  // The lengths lie around the one at which a value no longer fits one parameter.
  const value = fc.tuple(text, fc.oneof(fc.constant(0), fc.integer({ min: 6080, max: 6110 })));
  const readsBack = async ([start, padding]) => {
    await secrets.put(PATH, start + "x".repeat(padding));
    expect([await secrets.get(PATH), aws.parameters.size <= 2]).toEqual([start + "x".repeat(padding), true]);
  };
  await fc.assert(fc.asyncProperty(value, readsBack), { numRuns: 60 });
});

it("keeps a value that looks like one that it has encoded", async () => {
  await secrets.put(PATH, "{{a}}");
  const { Value } = aws.parameters.get(`/berth/${PATH}`);
  await secrets.put(PATH, Value);
  expect(await secrets.get(PATH)).toBe(Value);
});

it.each(["hunter2", "e3t4fX0=", "base64:e3t4fX0=", "{{ unclosed", "a\\{\\{b", longest("x")])(
  "reads a value as release 0.1.0 stored it, which was as it is: %#",
  async (Value) => {
    aws.parameters.set(`/berth/${PATH}`, { Value, Type: "SecureString" });
    expect(await secrets.get(PATH)).toBe(Value);
  },
);

it.each([1, 2])(
  "keeps the old value whole, and nothing of the new one, if its write %i of 2 fails",
  async (failing) => {
    await secrets.put(PATH, longest("{{a}}..."));
    const { PutParameter } = aws.operations;
    let writes = 0;
    aws.operations.PutParameter = (input) =>
      ++writes === failing ? Promise.reject(new AwsError("TooManyUpdates")) : PutParameter(input);
    await expect(secrets.put(PATH, longest("{{b}}..."))).rejects.toThrow();
    expect([await secrets.get(PATH), aws.parameters.size]).toEqual([longest("{{a}}..."), 2]);
  },
);

it("gives a whole value to a reader whose value is replaced between its two reads", async () => {
  await secrets.put(PATH, longest("{{a}}..."));
  const { GetParameter } = aws.operations;
  aws.operations.GetParameter = async (input) => {
    const answer = GetParameter(input);
    aws.operations.GetParameter = GetParameter;
    await secrets.put(PATH, longest("{{b}}..."));
    return answer;
  };
  expect(await secrets.get(PATH)).toBe(longest("{{b}}..."));
});

it("does not report a removal that a throttled read would have left half done", async () => {
  await secrets.put(PATH, longest("{{}}"));
  const { GetParameter } = aws.operations;
  aws.operations.GetParameter = () => {
    throw new AwsError("ThrottlingException");
  };
  await expect(secrets.delete(PATH)).rejects.toMatchObject({ name: "ThrottlingException" });
  aws.operations.GetParameter = GetParameter;
  await secrets.delete(PATH);
  expect(aws.parameters.size).toBe(0);
});
