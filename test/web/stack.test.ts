// The page in Chromium, on the synthesized stack, as a user who is no admin.
import { afterAll, beforeAll, expect, it } from "vitest";
import { launchBrowser, newPage, noChromium, serveUi } from "../support/browser.ts";
import { storeHistory } from "../support/history.ts";
import { describeInBed } from "../support/in-bed.ts";
import { Stack } from "../support/stack.ts";

describeInBed(
  "the page, on a stack",
  () => {
    let stack, browser, ui, page;
    const texts = (selector) => expect.poll(() => page.locator(selector).allInnerTexts());

    beforeAll(async () => {
      [stack, browser] = await Promise.all([Stack.deploy(), launchBrowser()]);
      await Promise.all([storeHistory(stack.table, 240), stack.sweep()]);
      [ui, page] = [await serveUi(await stack.user("alice")), await newPage(browser)];
    });
    afterAll(async () => {
      await Promise.all([browser.close(), ui.stop()]);
      await stack.stop();
    });

    it("filters every job, and not only the API's first page, by state, reason, owner and name", async () => {
      await page.goto(ui.url);
      await texts(".pager span").toEqual(["240 jobs, page 1 of 5."]);
      await page.getByRole("button", { name: "Older" }).click();
      await texts("tbody tr:first-child .name").toEqual(["old-189"]);
      const lastRow = page.getByRole("link", { name: "old-140" });
      await lastRow.click();
      await texts(".verdict p").toEqual(["It is history."]);
      await page.goBack();
      await expect.poll(async () => (await lastRow.boundingBox()).y).toBeLessThan(900);
      await page.getByLabel("State").selectOption("failed");
      await texts(".pager span").toEqual(["96 jobs, page 1 of 2."]);
      await page.getByLabel("Reason").selectOption("oom_killed");
      await page.getByLabel("Owner").selectOption("bob");
      await texts(".pager span").toEqual(["16 jobs."]);
      await page.getByLabel("Name or id").pressSequentially("OLD-6");
      await page.reload();
      await texts("tbody .name").toEqual(["old-66", "old-6"]);
    });

    it("loses no change to the filter, however soon the next one follows", async () => {
      await page.goto(`${ui.url}#/jobs`);
      await texts(".pager span").toEqual(["240 jobs, page 1 of 5."]);
      await page.locator("search").evaluate(async (controls) => {
        for (const [selector, value, event] of [
          ["input", "old-6", "input"],
          ["[name=owner]", "bob", "change"],
        ]) {
          await Object.assign(controls.querySelector(selector), { value }).dispatchEvent(new Event(event));
        }
      });
      expect(await page.evaluate(() => location.hash)).toBe("#/jobs?text=old-6&owner=bob");
    });

    it("shows an instance's hourly cost, and says why another user's job cannot be stopped", async () => {
      const { id } = (await stack.request("POST", "/v1/jobs", { image: "any", commands: "true" }, { user: "bob" }))
        .body;
      await page.goto(`${ui.url}#/fleets`);
      await texts("h2").toEqual([expect.stringMatching(/EC2, 1 instance of 0\.\.\d*, \$0\.\d{4} an hour/)]);

      await page.goto(`${ui.url}#/jobs/${id}`);
      page.once("dialog", (dialog) => dialog.accept());
      await page.getByRole("button", { name: "Stop" }).click();
      await texts("[role=alert]").toEqual([expect.stringMatching(/belongs to .*bob\. Only they or an admin/)]);
      expect(page.faults).toEqual([]);
    });
  },
  noChromium,
);
