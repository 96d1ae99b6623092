// The page's logs and its list in Chromium, while jobs run and while what serves them comes and goes.
import { afterAll, expect, it } from "vitest";
import { inputLimits } from "../../core/limits.ts";
import { Berth } from "../support/berth.ts";
import { noChromium, serveUi } from "../support/browser.ts";
import { describeInBed } from "../support/in-bed.ts";
import { expectNarrowAndDark, pageSuite, tabTo } from "../support/page-suite.ts";

describeInBed(
  "the page, while things change",
  () => {
    let berth;
    afterAll(() => berth.stop());
    const suite = pageSuite(async () => (berth = await new Berth().start()));
    const { open, texts } = suite;
    const submit = (job) => berth.submit({ resources: { cpu: 0.1, memory: "64MB" }, ...job });
    const untilFile = (name) => `until [ -e '${berth.folder}/${name}' ]; do sleep 0.1; done`;

    it("ends a log with its last error, shows earlier lines in place, and searches all of it", async () => {
      const { page } = suite;
      const id = await submit({
        commands: 'printf "working... " >&2; sleep 1; seq 1 400000; sleep 1; echo FATAL >&2; exit 1',
      });
      await berth.final(id);
      await open(`jobs/${id}`);
      await texts(".log > div:last-child.stderr").toEqual(["FATAL"]);
      expect(await page.getByRole("log").ariaSnapshot()).toContain("400000 FATAL");
      await page.locator(".log > div:last-child").click({ clickCount: 3 });
      expect(await page.evaluate(() => String(getSelection()).trim())).toBe("FATAL");

      await tabTo(page, page.getByRole("button", { name: "Show earlier lines" }));
      await texts(".log > div:first-of-type").toEqual(["399703"]);
      await page.keyboard.press("Enter");
      await texts(".log > div:first-of-type").toEqual(["397703"]);
      const [box, line] = await Promise.all(
        [page.locator(".log"), page.getByText("399703")].map((one) => one.boundingBox()),
      );
      expect(Math.abs(line.y - box.y), "pixels from the top to the line that was first").toBeLessThan(100);

      await page.getByLabel("Search the log").fill("WORKING");
      await texts(".matches > div").toEqual(["working... \n1\n2"]);
      await texts(".matches .stderr").toEqual(["working... "]);
      await page.getByLabel("Search the log").fill("999");
      await texts("output").toEqual(["1,120 lines match. The list starts with match 1."]);
      await page.getByRole("button", { name: "Last" }).click();
      await texts(".matches > div:last-child > div:nth-last-child(-n+3)").toEqual(["399999", "400000", "FATAL"]);
      await expectNarrowAndDark(page, "search");
    });

    it("holds a live log still while its reader has scrolled back, and goes on at its end", async () => {
      const { page } = suite;
      const id = await submit({ commands: ["seq 200", untilFile("more"), "echo more", "sleep 600"] });
      await open(`jobs/${id}`);
      await texts(".log > div:last-child").toEqual(["200"]);
      await page.locator(".log").press("Home");
      await texts(".log-state").toEqual([expect.stringMatching(/paused/)]);
      berth.file("", "more");
      await berth.printed(id, "more");
      // By the second of the job's own polls, a log that was still followed would have had a poll too.
      for (const _ of [1, 2]) await page.waitForResponse((response) => response.url().endsWith(id));
      expect(await page.locator(".log > div:last-child").innerText()).toBe("200");
      await page.locator(".log").press("End");
      await texts(".log > div:last-child").toEqual(["more"]);
      await berth.cli("stop", id);
    });

    it("cuts off neither long names nor what a job waits for, and drops a job that has been removed", async () => {
      const { page } = suite;
      const name = `${"experiment-".repeat(8)}a`;
      const first = await submit({ name, commands: untilFile("go") });
      await submit({ name: name.replace(/a$/, "b"), commands: "true", depends_on: [first] });
      await open("jobs?text=experiment");
      await texts("tbody .badge").toEqual(["queued", "running"]);
      const isCutOff = (cells) => cells.some((cell) => cell.scrollWidth > cell.clientWidth);
      expect(await page.locator("td").evaluateAll(isCutOff)).toBe(false);
      await expectNarrowAndDark(page, "list");

      berth.file("", "go");
      await texts("tbody .badge").toEqual(["succeeded", "succeeded"]);
      await berth.cli("rm", first);
      await texts("tbody .name").toEqual([name.replace(/a$/, "b")]);
    });

    it("filters by a label of the greatest length", async () => {
      const [key, value] = ["k".repeat(inputLimits.nameLength), "v".repeat(inputLimits.labelValueLength)];
      await submit({ name: "labelled", commands: "true", labels: { [key]: value } });
      await open("jobs");
      await suite.page.locator("input[name=label]").fill(`${key}=${value}`);
      await texts("tbody .name").toEqual(["labelled"]);
    });

    it("never shows the old rows under a new filter, however slow its answer is", async () => {
      const { page } = suite;
      await open("jobs");
      await page.waitForSelector("tbody");
      await page.route("**/api/jobs?state=*", () => {});
      await page.getByLabel("State").selectOption("failed");
      await texts(".empty").toEqual(["Loading…"]);
      expect(await page.locator("tbody").count()).toBe(0);
    });

    it.each([
      ["the control plane", () => berth.endpoint.pid],
      ["berth ui", () => suite.ui.child.pid],
    ])("says that it is not live while %s is suspended, and recovers", async (_, pidOf) => {
      await open("fleets");
      await texts(".hosts .badge").toEqual(["ready"]);
      process.kill(pidOf(), "SIGSTOP");
      try {
        await texts("[role=alert]").toEqual(["This page is not live. Berth is slow to answer."]);
      } finally {
        process.kill(pidOf(), "SIGCONT");
      }
      await texts("[role=alert]").toEqual([]);
    });

    it("keeps what it has shown when berth ui is stopped, and goes on by itself when that is started again", async () => {
      await open("jobs?text=afterwards");
      await texts(".pager output").toEqual(["Showing 0 jobs."]);
      await suite.ui.stop();
      await texts("[role=alert]").toEqual([
        expect.stringMatching(/^This page is not live\. berth ui is not answering/),
      ]);
      await texts(".stale .pager output").toEqual(["Showing 0 jobs."]);

      await submit({ name: "afterwards", commands: "true" });
      suite.ui = await serveUi(berth);
      await texts("tbody .name").toEqual(["afterwards"]);
      await texts("[role=alert]").toEqual([]);
    });
  },
  noChromium,
);
