// Where a container's job starts, and who owns the folders that are made for it.
import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { dockerBed } from "../support/docker-bed.ts";
import { layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";
import { small } from "./files-contract.ts";

describeInBed("a container's folders", () => {
  const bed = dockerBed();
  let appImage;
  beforeAll(async () => {
    const content = await layer([
      { name: "etc/passwd", content: "root:x:0:0::/root:/bin/sh\napp:x:1000:1001::/home/app:/bin/sh\n" },
      { name: "home", type: "directory" },
      { name: "empty", type: "directory" },
      { name: "link", type: "symlink", linkname: "empty" },
    ]);
    appImage = bed.registry.add("app", { layers: [bed.registry.busybox, content], config: { User: "app" } });
  });

  /** Runs the job, and gives the user id that owns each of `paths` in it. */
  async function ownersIn(job, ...paths) {
    const commands = [...(job.commands ?? []), `stat -c %u ${paths.join(" ")}`];
    const { stdout, verdict } = await bed.run({ image: appImage, resources: small, ...job, commands });
    expect(verdict).toMatchObject({ reason: "completed" });
    return stdout.trim().split("\n").map(Number);
  }

  it("gives a new working directory, and the new folders above it, to a user who has no account", async () => {
    const job = { image: bed.image, user: "4321", working_dir: "/new/deep", commands: ["echo hi > a"] };
    expect(await ownersIn(job, "/", "/new", "/new/deep")).toEqual([0, 4321, 4321]);
  });

  it("does the same for the image's own user and working directory, and through a link", async () => {
    const image = bed.registry.add("workdir", { config: { User: "7", WorkingDir: "/only/named" } });
    expect(await ownersIn({ image }, "/only", ".")).toEqual([7, 7]);
    expect(await ownersIn({ working_dir: "/link/new" }, "/empty", "/empty/new")).toEqual([0, 1000]);
  });

  it("leaves a working directory that the image has to its owner", async () => {
    expect(await ownersIn({ working_dir: "/empty" }, ".")).toEqual([0]);
  });

  it("gives the user a volume's folder that had to be made, and leaves one that was there alone", async () => {
    const [old, fresh] = ["old", "fresh"].map((name) => join(bed.berth.folder, name));
    mkdirSync(old);
    const job = { volumes: [`${old}:/old`, `${fresh}:/cache/models`], working_dir: "/old/runs/1" };
    const owners = await ownersIn(job, "/old", "/old/runs", ".", "/cache", "/cache/models");
    expect([owners, statSync(old).uid]).toEqual([[0, 1000, 1000, 1000, 1000], 0]);
  });

  it.each([
    ["the image's user", {}, "/home/app/repo"],
    ["the job's user", { user: "root" }, "/root/repo"],
    ["a user who has no account", { user: "4321" }, "/repo"],
    ["a job that sets HOME", { env: { HOME: "/elsewhere" } }, "/elsewhere/repo"],
  ])("starts in ~/repo under the home of %s", async (_, job, path) => {
    const commands = ["touch mine", "pwd"];
    const { stdout } = await bed.run({ image: appImage, resources: small, working_dir: "~/repo", commands, ...job });
    expect(stdout).toBe(`${path}\n`);
  });

  it("names a user that the image lacks, and leaves no container behind", async () => {
    const { verdict } = await bed.run({ resources: small, user: "ghost", working_dir: "~", commands: "true" });
    expect([verdict.reason, verdict.message, await bed.engine.containers()]).toEqual([
      "start_failed",
      expect.stringContaining("the image has no user ghost"),
      [],
    ]);
  });
});
