import { Berth } from "../test/support/berth.ts";
import { Engine } from "../test/support/engine.ts";
import { FleetUser } from "../test/support/fleet-bed.ts";
import { Registry } from "../test/support/registry.ts";
import { makeKey, SshHost } from "../test/support/ssh-host.ts";

export function requireBed() {
  if (!process.env.BERTH_NO_BED) return;
  console.error(`This benchmark ${process.env.BERTH_NO_BED}.`);
  process.exit(1);
}

/** Measures in turn with no image, in a local container, and over SSH; or in those that the arguments name. */
export async function inEachPlace(disk, measure) {
  requireBed();
  const [engine, registry] = await Promise.all([Engine.start(disk), Registry.start()]);
  const [image, key] = [registry.add("busybox"), makeKey()];
  const host = await SshHost.start({ keys: [key], engine });

  for (const place of process.argv.length > 2 ? process.argv.slice(2) : ["process", "container", "ssh"]) {
    const berth = await (place === "ssh" ? Object.assign(new FleetUser(), { key }) : new Berth(engine.env)).start();
    if (place === "ssh") await berth.apply([host]);
    await measure({
      place,
      berth,
      image: place === "process" ? undefined : image,
      shimPid: (place === "ssh" ? host : berth).shimPid,
    });
    await berth.stop();
  }
  registry.stop();
  await host.halt();
  await engine.stop();
}
