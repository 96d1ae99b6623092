// What a real Python prints just before it is killed. A container borrows this machine's Python through volumes.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { beforeAll, expect, it } from "vitest";
import { dockerBed } from "../support/docker-bed.ts";
import { describeInBed } from "../support/in-bed.ts";

const PYTHON = "/usr/bin/python3";
const volumes = ["/usr", "/lib", "/lib64"].filter(existsSync).map((folder) => `${folder}:${folder}`);
const printThen = (code) => `${PYTHON} -B -c 'import time; print("epoch 1"); ${code}'`;
const USE_ALL_MEMORY = '[b"x" * 2**20 for _ in range(1000)]';

describeInBed(
  "a line that Python prints before it is killed",
  () => {
    const bed = dockerBed();
    // A file's pages count toward the first cgroup that reads them. Were that a job's, the kernel could put off the kill
    // by dropping Python's own code and reading it from the disk again and again.
    beforeAll(() => {
      readFileSync(PYTHON);
      execFileSync(PYTHON, ["-B", "-c", "import time"]);
    });

    const outcomeOf = async (job) => {
      const defaults = { commands: printThen(USE_ALL_MEMORY), resources: { cpu: 0.1, memory: "64MB" } };
      const { id, verdict } = await bed.berth.final(await bed.submit({ ...defaults, ...job }));
      return [verdict.reason, await bed.berth.stdout(id)];
    };

    it.each([
      ["in a container", { volumes }],
      ["with no image", { image: undefined }],
    ])("is in the log of a job %s, unless the job chose buffering", async (_, where) => {
      const [forMemory, forTime, buffered] = await Promise.all([
        outcomeOf(where),
        outcomeOf({ ...where, commands: printThen("time.sleep(600)"), max_duration: 4 }),
        outcomeOf({ ...where, env: ["PYTHONUNBUFFERED="] }),
      ]);
      expect({ forMemory, forTime, buffered }).toEqual({
        forMemory: ["oom_killed", "epoch 1\n"],
        forTime: ["timed_out", "epoch 1\n"],
        buffered: ["oom_killed", ""],
      });
    });

    it("stays in Python's buffer if the image chose buffering", async () => {
      const image = bed.registry.add("buffered", { config: { Env: ["PATH=/bin", "PYTHONUNBUFFERED=0"] } });
      expect(await outcomeOf({ image, volumes })).toEqual(["oom_killed", ""]);
    });
  },
  existsSync(PYTHON) ? undefined : `needs ${PYTHON}`,
);
