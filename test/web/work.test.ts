// The page's views of arrays, pipelines, schedules, teams and GPUs, in Chromium, with jobs that really run in local mode.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { noChromium } from "../support/browser.ts";
import { describeInBed } from "../support/in-bed.ts";
import { expectNarrowAndDark, pageSuite, tabTo } from "../support/page-suite.ts";

const COLOURS = { completed: "#a5d8b0", exit_nonzero: "#c21f2b", oom_killed: "#7a2fc0" };
const resources = { cpu: 0.1, memory: "64MB" };

describeInBed(
  "the page's views of work",
  () => {
    let berth;
    afterAll(() => berth.stop());
    const suite = pageSuite(() => {
      berth = new Berth();
      mkdirSync(berth.bin);
      writeFileSync(join(berth.bin, "nvidia-smi"), "#!/bin/sh\necho 'GPU-aa, NVIDIA L4, 23034, 25, 2048'\n", {
        mode: 0o755,
      });
      return berth.start();
    });
    const { open, texts } = suite;
    const untilFile = (name) => `until [ -e '${berth.folder}/${name}' ]; do sleep 0.1; done`;
    /** The colours of the first cells of a grid whose cells have their largest size. */
    const cellColours = (count) =>
      suite.page
        .locator("#children")
        .evaluate(
          (canvas, length) =>
            Array.from(
              { length },
              (_, index) => canvas.getContext("2d").getImageData(26 * index + 5, 5, 1, 1).data,
            ).map(([red, green, blue]) => `#${((red << 16) + (green << 8) + blue).toString(16)}`),
          count,
        );

    it("colours an array's children, groups its failures, and reruns them with more memory", async () => {
      const { page } = suite;
      const commands = `case $BERTH_INDEX in
      1|4) [ -e '${berth.folder}/mended' ] || { echo "no data for $BERTH_INDEX" >&2; exit $BERTH_INDEX; };;
      2) head -c 100000000 /dev/zero | tail;;
    esac`;
      const id = await berth.submit({
        name: "sweep",
        matrix: { SIZE: [0, 1, 2, 3, 4, 5] },
        commands,
        resources,
        max_duration: 60,
      });
      await open(`jobs/${id}`);
      await texts(".legend li").toEqual(["3 completed", "2 exit_nonzero", "1 oom_killed"]);
      const { completed, exit_nonzero, oom_killed } = COLOURS;
      expect(await cellColours(6)).toEqual([completed, exit_nonzero, oom_killed, completed, exit_nonzero, completed]);
      await texts(".failures h3").toEqual(["exit_nonzero 2 children", "oom_killed 1 child"]);
      await texts(".failures h4").toEqual(["For example", "With another exit code"]);
      await texts(".failures .stderr").toEqual(expect.arrayContaining(["no data for 1", "no data for 4"]));
      await texts("figcaption").toEqual([
        expect.stringMatching(/The limit is 60 s\. The tallest bar stands for \d+ child/),
        expect.stringMatching(/The limit is 64 MiB/),
      ]);
      expect(
        await page.getByRole("list", { name: "Peak memory" }).getByRole("listitem").last().getAttribute("title"),
      ).toMatch(/64.* MiB: 1 child$/);
      await expectNarrowAndDark(page, "array");

      await tabTo(page, page.getByRole("slider"));
      for (const key of ["f", "f", "Enter"]) await page.keyboard.press(key);
      await texts("h1").toEqual(["sweep:2 failed"]);
      await page.goBack();
      await page.getByRole("link", { name: "2 children" }).click();
      await texts("tbody .name").toEqual(["sweep:1 SIZE=1", "sweep:4 SIZE=4"]);
      await texts("p.lead").toEqual(["These are the children of sweep."]);
      await page.goBack();

      await texts(".verdict p").toContainEqual(expect.stringMatching(/--failed --memory 1\d\dMB$/));
      expect(await page.getByLabel("Memory for the rerun").inputValue()).toMatch(/^1\d\dMB$/);
      await page.getByLabel("Memory for the rerun").fill("128");
      await page.keyboard.press("Enter");
      await texts("[role=alert]").toEqual([expect.stringMatching(/with its unit/)]);
      berth.file("", "mended");
      await page.getByLabel("Memory for the rerun").fill("256MB");
      await page.keyboard.press("Enter");
      await texts(".legend li").toEqual(["3 completed", "3 completed in an earlier run"]);
      await texts("h1").toEqual(["sweep succeeded"]);
    });

    it("stays on the view that the user has gone to, when the answer to a rerun comes late", async () => {
      const { page } = suite;
      await open(`jobs/${await berth.submit({ name: "slow", array: 1, commands: "false", resources })}`);
      await page.route("**/rerun?*", async (route) => {
        await page.getByRole("link", { name: "Fleets" }).click();
        await route.continue();
      });
      const answered = page.waitForResponse("**/rerun?*");
      await page.getByRole("button", { name: "Rerun the failures" }).click();
      await (await answered).finished();
      // Whichever view the page is on by now makes the next request.
      await page.waitForRequest("**/api/**");
      await texts("h1").toEqual(["Fleets"]);
    });

    it("draws an array of 100,000 while it runs, and after it is stopped", async () => {
      const { page } = suite;
      const commands = "case $BERTH_INDEX in 0) ;; 1) exit 1;; *) sleep 600;; esac";
      const id = await berth.submit({ array: 100_000, concurrency: 1, commands, resources });
      await open(`jobs/${id}`);
      await texts(".legend li").toEqual(["1 completed", "1 exit_nonzero", "99,997 queued", "1 running"]);
      await page.getByRole("slider").hover({ position: { x: 5, y: 3 } });
      await texts("#grid-help strong").toEqual([expect.stringMatching(/^Child 1: exit_nonzero/)]);
      await page.getByRole("slider").press("End");
      await texts("#grid-help strong").toEqual([expect.stringMatching(/^Child 99999: queued/)]);
      await expectNarrowAndDark(page, "large-array");
      await berth.cli("stop", id);
      await texts(".legend li").toEqual(["1 completed", "1 exit_nonzero", "99,998 stopped"]);
    });

    it("follows a pipeline's graph, and marks its first cause", async () => {
      const { page } = suite;
      const jobs = {
        split: { commands: "true", resources },
        work: { array: 2, commands: [untilFile("fail"), "exit $BERTH_INDEX"], depends_on: ["split"], resources },
        "write-the-notes-for-this-release": { commands: "true", depends_on: ["split"], resources },
        merge: { commands: "true", depends_on: ["split", "work"], resources },
      };
      await open(`jobs/${await berth.submit({ type: "pipeline", name: "flow", jobs })}`);
      await texts(".graph .badge").toEqual(["succeeded", "running", "succeeded", "queued"]);
      expect(await page.locator(".cause").count()).toBe(0);
      berth.file("", "fail");
      await texts(".verdict p").toContainEqual(expect.stringMatching(/^work:1 .*1, so merge did not run/));
      await texts(".cause").toEqual([expect.stringMatching(/^work\s+failed\s+1 of 2 failed[\s\S]*First cause$/)]);
      await texts(".graph li:last-child").toEqual([
        expect.stringMatching(/did not run\s+It depends on split and work/),
      ]);
      const isCut = (names) => names.map((name) => name.scrollWidth > name.clientWidth);
      expect(await page.locator(".graph strong").evaluateAll(isCut)).toEqual([false, false, false, false]);
      await texts(".first-cause a").toEqual(["flow:work:1"]);
      await expectNarrowAndDark(page, "pipeline");

      await tabTo(page, page.locator(".cause a"));
      await page.keyboard.press("Enter");
      await texts(".legend li").toEqual(["1 completed", "1 exit_nonzero"]);
    });

    it("shows a schedule's next run and its last", async () => {
      const { page } = suite;
      await berth.cli(
        "apply",
        "-f",
        berth.file({ name: "yearly", schedule: "0 2 1 7 *", commands: "exit 7", resources }),
      );
      await open("schedules");
      await texts("tbody .why").toEqual(["No run is on record."]);
      expect(await page.locator("tbody time").getAttribute("datetime")).toMatch(/-07-01T02:00:00/);
      await berth.cli("schedule", "trigger", "yearly");
      await texts("tbody .why").toEqual([expect.stringMatching(/^failed[\s\S]*7/)]);
      await expectNarrowAndDark(page, "schedules");
      await berth.cli("schedule", "pause", "yearly");
      await texts("tbody .badge").toEqual(["paused", "failed"]);
    });

    it("plots a job's GPU, and shows its team's share, limits and waste", async () => {
      const { page } = suite;
      await berth.cli(
        "apply",
        "-f",
        berth.file({ type: "team", name: "vision", members: ["*"], weight: 3, limits: { jobs: 4 } }),
      );
      await berth.cli("apply", "-f", berth.file({ type: "team", name: "audio", budget: { monthly: 50 } }));
      const id = await berth.submit({ commands: "sleep 600", resources: { ...resources, gpu: 1 } });
      await open(`jobs/${id}`);
      await texts("figcaption").toEqual(
        expect.arrayContaining([
          expect.stringMatching(/GPU 0 use\s+25% busy/),
          expect.stringMatching(/GPU 0 memory\s+Peak 2 GiB of 22.5 GiB/),
        ]),
      );
      await expectNarrowAndDark(page, "gpu");

      await open("teams");
      await texts(".teams > li").toEqual([
        expect.stringMatching(/^audio[\s\S]*Its weight is 1[\s\S]*\s0% of the hosts[\s\S]*\$0.00 of \$50.00/),
        expect.stringMatching(/^vision[\s\S]*100% of the hosts[\s\S]*1 of a limit of 4/),
      ]);
      await texts(".waste > li").toContainEqual(expect.stringMatching(/^vision[\s\S]*Idle GPUs\s+75% of/));
      await texts("figcaption h3").toEqual(["CPU hours by day"]);
      await expectNarrowAndDark(page, "teams");
      await page.getByLabel("Whose cost to show").selectOption("audio");
      await texts(".empty").toEqual(["No job has had a host in that time."]);
      await berth.cli("stop", id);
    });
  },
  noChromium,
);
