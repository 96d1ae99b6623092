// The engine can finish a pull whose end the shim never sees. Berth must still know whose the image is.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { dockerBed } from "../support/docker-bed.ts";
import { behindProxy } from "../support/engine-proxy.ts";
import { layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";
import { Registry, refuse } from "../support/registry.ts";
import { until } from "../support/scratch.ts";

const tiny = { commands: "true", resources: { cpu: 0.1, memory: "64MB" } };

/** The names of the images that the shim counts as Berth's own, once it has no pull left to settle. */
async function ownImages(berth) {
  const stored = () => JSON.parse(readFileSync(join(berth.home, "shim/images.json"), "utf8"));
  await until(() => stored().pulls.length === 0);
  return stored().images.map(({ name }) => name);
}

describeInBed("a pull that is cut short", () => {
  const bed = dockerBed();

  it("leaves an image that is Berth's to remove, and that no job without its credentials may use", async () => {
    const registry = await Registry.start({ challenges: true });
    onTestFinished(() => registry.stop());
    const image = registry.add("private", {
      onManifest: ({ headers }, response) => !headers.authorization && refuse(response, 401, "UNAUTHORIZED", "who?"),
    });
    // The list of images is the last thing that the shim reads before it records one.
    let isHeld = true;
    let heldReads = 0;
    const ignores = ({ url }) => isHeld && url.includes("/images/json") && ++heldReads > 0;
    const berth = await behindProxy(bed.engine, { ignores });
    const reasonWithoutCredentials = async () => (await berth.run({ ...tiny, image })).verdict.reason;

    const id = await berth.submit({ ...tiny, image, registry_auth: { username: "me", password: "s3cret" } });
    await until(() => heldReads > 0);
    expect(await reasonWithoutCredentials()).toBe("image_denied");
    isHeld = false;
    process.kill(berth.shimPid, "SIGKILL");

    expect((await berth.final(id)).state).toBe("succeeded");
    expect([await ownImages(berth), await reasonWithoutCredentials()]).toEqual([[image], "image_denied"]);
  });

  it("does not make Berth's own an image that somebody else gave that name meanwhile", async () => {
    const own = await layer([{ name: "data", content: "never sent" }]);
    const image = bed.registry.add("held", { layers: [own], onLayer: () => true });
    await bed.run(tiny);
    const id = await bed.submit({ ...tiny, image });
    await until(() => bed.registry.layersSent("held") > 0);

    await bed.engine.api(`/images/${bed.image}/tag?${new URLSearchParams({ repo: image })}`, "POST");
    expect(await bed.engine.imageNames()).toContain(image);
    await bed.berth.cli("stop", id);
    expect(await ownImages(bed.berth)).toEqual([bed.image]);
  });
});
