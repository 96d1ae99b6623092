// A job's page in Chromium, on local mode with a real engine.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { noChromium } from "../support/browser.ts";
import { Engine } from "../support/engine.ts";
import { describeInBed } from "../support/in-bed.ts";
import { expectNarrowAndDark, pageSuite, tabTo } from "../support/page-suite.ts";
import { Registry } from "../support/registry.ts";

const MARKUP = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`;

describeInBed(
  "a job's page",
  () => {
    let berth, engine, registry, image;
    afterAll(async () => {
      await berth.stop();
      registry.stop();
      await engine.stop();
    });
    const suite = pageSuite(async () => {
      [engine, registry] = await Promise.all([Engine.start(), Registry.start()]);
      [image, berth] = [registry.add("busybox"), await new Berth(engine.env).start()];
      return berth;
    });
    const { open, texts } = suite;
    const submit = (job) => berth.submit({ image, ...job, resources: { cpu: 0.1, memory: "32MB", ...job.resources } });
    /** Whether the plot has any of the colour that marks are drawn in. */
    const isMarked = (title) =>
      suite.page
        .locator("figure", { hasText: title })
        .locator("canvas")
        .evaluate((canvas) => {
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          return data.some((red, at) => at % 4 === 0 && red === 0xc2 && data[at + 1] === 0x1f);
        });

    it("says that there are no jobs, and then shows one as it comes and ends, with its name and log as text", async () => {
      const { page } = suite;
      await open("");
      await texts(".empty").toEqual(["There are no jobs yet. Try berth run -- echo hi"]);
      await submit({ name: MARKUP, env: { MARKUP }, commands: 'printf "\\033[31m%s\\033[0m\\n" "$MARKUP"; exit 3' });
      await texts("tbody .badge").toEqual(["failed"]);
      await page.getByRole("link", { name: MARKUP }).click();

      await texts(".log > div").toEqual([MARKUP]);
      await page.getByLabel("Search the log").fill("<script>");
      await texts("mark").toEqual(["<script>"]);
      expect([await page.title(), await page.locator("main img, main script").count()]).toEqual([
        `${MARKUP} · Berth`,
        0,
      ]);
    });

    it("puts a kill for memory first, marks it on the plot, and keeps each attempt apart", async () => {
      const { page } = suite;
      const commands = [
        "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>&- || :",
        // A shorter job would have no plot of its CPU.
        "sleep 2",
        "exec tail /dev/zero",
      ];
      await open(`jobs/${await submit({ commands, on_oom: { grow: 2, max: "64MB" } })}`);
      await texts(".verdict").toEqual([
        expect.stringMatching(/^oom_killed\s+The kernel killed .* 64 MiB[\s\S]*Hint: Raise/),
      ]);
      await texts(".phases .bad").toEqual([expect.stringMatching(/^run/), expect.stringMatching(/^run/)]);
      await texts(".log > div").toEqual([String(64 * 2 ** 20)]);
      await expect.poll(() => Promise.all(["Memory", "CPU"].map(isMarked))).toEqual([true, false]);

      await page.getByRole("link", { name: "Attempt 1" }).click();
      await texts(".log > div").toEqual([String(32 * 2 ** 20)]);
      await texts("figcaption").toContainEqual(
        expect.stringMatching(/Killed for memory after[\s\S]*of a 32 MiB limit/),
      );
      await expectNarrowAndDark(page, "job");
      await open("jobs");
      await texts("tr:first-child .why").toEqual([
        expect.stringMatching(/It had 2 attempts, and its memory grew from 32 MiB to 64 MiB/),
      ]);
    });

    it("marks a disk that filled", async () => {
      await open(`jobs/${await submit({ commands: "cat /dev/zero > /big" })}`);
      await texts(".verdict h2").toEqual(["disk_full"]);
      await expect.poll(() => isMarked("Disk full after")).toBe(true);
    });

    it("follows a log in colour, says what a job waits for, and stops a job by the keyboard alone", async () => {
      const { page } = suite;
      const { cpus } = (await berth.json("fleet", "ls"))[0].hosts[0].capacity;
      const commands = [
        "printf '\\033[32mgreen\\033[0m plain\\n10%%\\r'",
        "until [ -f /go ]; do sleep 0.1; done",
        "echo 100%; sleep 600",
      ];
      const id = await submit({ name: "long", commands, resources: { cpu: cpus } });
      await berth.when(id, ({ state }) => state === "running");
      await open(`jobs/${await submit({ commands: "true" })}`);
      await texts(".verdict p").toEqual([expect.stringMatching(/needs 0.1 CPUs/)]);
      await open("fleets");
      await texts(".hosts > li").toEqual([expect.stringMatching(`local ready[^]*CPUs\\s+${cpus} of ${cpus} reserved`)]);
      await page.getByText("1 job").click();
      await texts(".hosts details a").toEqual(["long"]);
      await expectNarrowAndDark(page, "fleets");

      await open(`jobs/${id}`);
      await texts(".log > div").toEqual(["green plain", "10%"]);
      const colourOf = (selector) => page.locator(selector).evaluate((element) => getComputedStyle(element).color);
      expect(await colourOf(".log span")).not.toBe(await colourOf(".log"));
      await berth.cli("exec", id, "--", "touch", "/go");
      await texts(".log > div").toEqual(["green plain", "100%"]);

      page.once("dialog", (dialog) => dialog.accept());
      await tabTo(page, page.getByRole("button", { name: "Stop" }));
      await page.keyboard.press("Enter");
      await texts(".verdict h2").toEqual(["stopped"]);
      expect(await page.evaluate(() => document.activeElement.tagName)).toBe("MAIN");
    });

    it("downloads an output as a tar under its own name, and says so when it has gone", async () => {
      const { page } = suite;
      await open(`jobs/${await submit({ commands: "echo 42 > /réponse.txt", outputs: ["/réponse.txt"] })}`);
      const [download] = await Promise.all([
        page.waitForEvent("download"),
        page.getByLabel("Download /réponse.txt").click(),
      ]);
      const content = execFileSync("tar", ["-xOf", await download.path(), "réponse.txt"]).toString();
      expect([download.suggestedFilename(), content]).toEqual(["réponse.txt.tar", "42\n"]);

      rmSync(join(berth.home, "blobs"), { recursive: true });
      await page.getByLabel("Download /réponse.txt").click();
      await texts("[role=alert]").toEqual([expect.stringMatching(/^The output \/réponse.txt cannot be downloaded\./)]);
    });

    it("stays with the job that a name meant, when another takes that name", async () => {
      const first = await submit({ name: "twin", commands: "true" });
      await open("jobs/twin");
      await texts(".verdict h2").toEqual(["completed"]);
      await submit({ name: "twin", commands: "exit 1" });
      await suite.page.reload();
      await texts(".pairs dd").toContain(first);

      await open("jobs/nothing");
      await texts("[role=alert]").toEqual(['No job has the name or id "nothing".']);
    });
  },
  noChromium,
);
