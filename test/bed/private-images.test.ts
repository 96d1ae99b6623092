// An image that one job's credentials have pulled is kept from other jobs, however its pull ended and however they name it.
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, it } from "vitest";
import { dockerBed } from "../support/docker-bed.ts";
import { behindProxy } from "../support/engine-proxy.ts";
import { HOST_ARCH } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";
import { Registry, refuse, refuseAnonymous } from "../support/registry.ts";
import { scratchFolder, until } from "../support/scratch.ts";

const tiny = { commands: "true", resources: { cpu: 0.1, memory: "64MB" } };
const signedIn = { ...tiny, registry_auth: { username: "me", password: "s3cret" } };
const onManifest = refuseAnonymous;
const reasonOf = async (berth, job) => (await berth.run(job)).verdict.reason;
const isPull = ({ url }) => url.includes("/images/create");

describeInBed("a private image", () => {
  const bed = dockerBed();
  let registry;
  beforeAll(async () => {
    registry = await Registry.start({ challenges: true });
  });
  afterAll(() => registry.stop());

  const docker = (...words) => promisify(execFile)("docker", words, { env: bed.berth.env });
  const hasArrived = async (image) => (await bed.engine.imageNames()).includes(image);

  /** The engine finishes the first pull, and the shim never hears of that. */
  function withFirstPullUnanswered(env = {}) {
    let pulls = 0;
    const delayAnswer = (request) => isPull(request) && ++pulls === 1 && new Promise(() => {});
    return behindProxy(bed.engine, { env, delayAnswer });
  }

  it("is guarded from the moment that it arrives, and after a shim that never saw it arrive", async () => {
    const image = registry.add("unseen", { onManifest });
    const berth = await withFirstPullUnanswered();
    const id = await berth.submit({ ...signedIn, image });
    await until(() => hasArrived(image));
    expect(await reasonOf(berth, { ...tiny, image })).toBe("image_denied");

    await berth.restartShim();
    expect((await berth.final(id)).state).toBe("succeeded");
    expect(await reasonOf(berth, { ...tiny, image })).toBe("image_denied");
  });

  it("is guarded if it arrived in a pull that seemed to have stalled", async () => {
    const image = registry.add("stalled", { onManifest });
    const berth = await withFirstPullUnanswered({ BERTH_PULL_STALL_SECONDS: "4" });
    const { job } = await berth.run({ ...signedIn, image });
    expect(job).toMatchObject({ state: "succeeded", attempts: [{ pull: { failures: 1 } }] });
    expect(await reasonOf(berth, { ...tiny, image })).toBe("image_denied");
  });

  it("is guarded under its digest, and open under a tag that the host's owner gives it", async () => {
    const image = registry.add("renamed", { onManifest });
    await bed.run({ ...signedIn, image });
    const [digest] = JSON.parse(await bed.engine.api(`/images/${image}/json`)).RepoDigests;
    await docker("tag", image, "for-everyone:1");
    expect([
      await reasonOf(bed.berth, { ...tiny, image: digest }),
      await reasonOf(bed.berth, { ...signedIn, image: digest }),
      await reasonOf(bed.berth, { ...tiny, image: "for-everyone:1" }),
    ]).toEqual(["image_denied", "completed", "completed"]);
  });

  it("is guarded if it was pulled by its digest", async () => {
    const tagged = registry.add("pinned", { onManifest });
    await bed.run({ ...signedIn, image: tagged });
    const [image] = JSON.parse(await bed.engine.api(`/images/${tagged}/json`)).RepoDigests;
    await docker("rmi", tagged);
    const reasons = [];
    for (const job of [signedIn, tiny, signedIn]) reasons.push(await reasonOf(bed.berth, { ...job, image }));
    expect(reasons).toEqual(["completed", "image_denied", "completed"]);
  });

  it("is guarded under the digest of its own platform, which the engine does not list", async () => {
    const tagged = registry.add("listed", { onManifest, listedAs: HOST_ARCH });
    await bed.run({ ...signedIn, image: tagged });
    const image = registry.nameByPlatformDigest("listed");
    const reasons = [];
    for (const job of [tiny, signedIn, tiny]) reasons.push(await reasonOf(bed.berth, { ...job, image }));
    expect(reasons).toEqual(["image_denied", "completed", "image_denied"]);
  });

  it("does not keep a job from naming a public image by its digest", async () => {
    await bed.run({ ...signedIn, image: registry.add("neighbour", { onManifest }) });
    bed.registry.add("public", { listedAs: HOST_ARCH });
    expect(await reasonOf(bed.berth, { ...tiny, image: bed.registry.nameByPlatformDigest("public") })).toBe(
      "completed",
    );
  });

  it("blames the registry, and not the engine, if the check of a job's credentials gets no answer", async () => {
    const berth = await behindProxy(bed.engine, { env: { BERTH_PULL_STALL_SECONDS: "2" } });
    await berth.run({ ...signedIn, image: registry.add("silent", { onManifest }) });
    registry.add("silent", { onManifest: () => true });
    const { verdict } = await berth.run({ ...signedIn, image: registry.nameByPlatformDigest("silent") });
    expect(verdict).toMatchObject({ reason: "pull_failed", message: expect.stringContaining("for 2 s") });
  });

  it("is guarded when it replaces the owner's latest, and only then", async () => {
    const image = registry.name("updated", "latest");
    registry.add("updated");
    const ownersConfig = scratchFolder("docker-config");
    const auths = { [image.split("/")[0]]: { auth: btoa("owner:password") } };
    writeFileSync(join(ownersConfig, "config.json"), JSON.stringify({ auths }));
    await docker("--config", ownersConfig, "pull", image);
    const reasonAfterUpdateTo = async (config) => {
      registry.add("updated", { onManifest, config });
      await bed.run({ ...signedIn, image });
      return reasonOf(bed.berth, { ...tiny, image });
    };
    const reasons = [await reasonAfterUpdateTo({}), await reasonAfterUpdateTo({ WorkingDir: "/new" })];
    expect(reasons).toEqual(["completed", "image_denied"]);
  });

  it("is not mistaken for another version that the owner gives its name after its pull has failed", async () => {
    const refuseSecond = ({ url }, response) => url.endsWith("/2") && refuse(response, 404, "MANIFEST_UNKNOWN", "no");
    const first = bed.registry.add("partial", { onManifest: refuseSecond });
    const image = bed.registry.name("partial", "2");
    expect(await reasonOf(bed.berth, { ...signedIn, image })).toBe("image_not_found");
    await docker("pull", first);
    await docker("tag", first, image);
    expect(await reasonOf(bed.berth, { ...tiny, image })).toBe("completed");
  });

  it("is not mistaken for one that the owner makes after its pull has been stopped", async () => {
    let isAsked = false;
    const neverAnswer = () => {
      isAsked = true;
      return true;
    };
    const image = registry.add("stopped", { onManifest: neverAnswer });
    const id = await bed.berth.submit({ ...signedIn, image });
    await until(() => isAsked);
    await bed.berth.cli("stop", id);
    await docker("pull", bed.image);
    await docker("tag", bed.image, image);
    expect(await reasonOf(bed.berth, { ...tiny, image })).toBe("completed");
  });

  it("is forgotten once it has gone", async () => {
    const image = registry.add("removed", { onManifest });
    const isListed = () => readFileSync(join(bed.berth.home, "shim/private-images.json"), "utf8").includes(image);
    await bed.run({ ...signedIn, image });
    expect(isListed()).toBe(true);
    await docker("rmi", image);
    await bed.berth.restartShim();
    await expect.poll(isListed).toBe(false);
  });
});
