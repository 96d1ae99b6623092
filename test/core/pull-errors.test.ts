import { expect, it } from "vitest";
import { canonicalImage, parseImage } from "../../core/spec/image.ts";
import { classifyPull } from "../../core/verdict/pull-errors.ts";

// biome-ignore format: a table
it.each([
  ["no_space", "failed to register layer: write /zeros: no space left on device"],
  ["no_space", "failed to extract layer sha256:ab: write /var/lib/containerd/tmp/x: no space left on device: unknown"],
  ["not_found", "manifest for team/app:9 not found: manifest unknown: manifest unknown"],
  ["not_found", 'failed to resolve reference "docker.io/team/app:9": docker.io/team/app:9: not found'],
  ["denied", "pull access denied for team/app, repository does not exist or may require 'docker login'"],
  ["denied", 'Head "https://registry.example.com/v2/team/app/manifests/9": no basic auth credentials'],
  ["denied", "error from registry: denied"],
  ["denied", 'failed to resolve reference "registry.example.com/team/app:9": unexpected status from HEAD request: 403 Forbidden'],
  ["rate_limited", "toomanyrequests: You have reached your unauthenticated pull rate limit."],
  ["rate_limited", "error from registry: You have reached your pull rate limit"],
  ["rate_limited", "unexpected status from GET request: 429 Too Many Requests"],
  ["platform", "no matching manifest for linux/amd64 in the manifest list entries"],
  ["registry", 'failed to resolve reference "registry.example.com/team/app:9": dial tcp: lookup registry.example.com: no such host'],
  ["registry", "dial tcp 127.0.0.1:429: connect: connection refused"],
  ["registry", "received unexpected HTTP status: 503 Service Unavailable"],
])("takes it for %s when the engine says: %s", (cause, error) => {
  expect(classifyPull(error, "team/app")).toBe(cause);
});

it("is not misled by the image's own name", () => {
  expect(classifyPull("manifest for unauthorized:1 not found", "unauthorized")).toBe("not_found");
});

it("always asks for one version of an image", () => {
  const digest = `sha256:${"a".repeat(64)}`;
  expect(
    ["app", "host:5000/app", "host:5000/app:2", `app:2@${digest}`].map((name) => parseImage(name).version),
  ).toEqual(["latest", "latest", "2", digest]);
  expect(canonicalImage("docker.io/library/python")).toBe("python:latest");
});
