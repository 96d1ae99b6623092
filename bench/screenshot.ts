// Takes the README's picture, of a real container that the kernel kills. Run with: npm run screenshot
import { Berth } from "../test/support/berth.ts";
import { launchBrowser, newPage, serveUi } from "../test/support/browser.ts";
import { Engine } from "../test/support/engine.ts";
import { Registry } from "../test/support/registry.ts";
import { requireBed } from "./places.ts";

const LEAKY_TRAINING = `BEGIN { for (step = 1; ; step++) {
  for (row = 0; row < 50000; row++) kept[step, row] = row
  if (step % 8 == 0) { printf "\\033[32mepoch %d\\033[0m loss %.3f\\n", step / 8, 4 / step; fflush() }
  system("head -c 600000 /dev/zero >> /checkpoint; sleep 0.3")
} }`;

requireBed();
const [engine, registry, browser] = await Promise.all([Engine.start(), Registry.start(), launchBrowser()]);
const berth = await new Berth(engine.env).start();
const id = await berth.submit({
  name: "train",
  image: registry.add("trainer"),
  env: { LEAKY_TRAINING },
  commands: 'awk "$LEAKY_TRAINING"',
  resources: { cpu: 1, memory: "128MB", disk: "64MB" },
});
const [ui, page] = await Promise.all([serveUi(berth), newPage(browser, { viewport: { width: 1100, height: 700 } })]);
await berth.final(id);
await page.goto(`${ui.url}#/jobs/${id}`);
await page.waitForSelector(".log");
await page.screenshot({ path: "docs/page.png", fullPage: true });

await Promise.all([browser.close(), ui.stop(), berth.stop()]);
registry.stop();
await engine.stop();
