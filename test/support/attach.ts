import { until } from "./scratch.ts";
import { freePort } from "./ssh-host.ts";

/** A job that serves `text` on its own loopback, until it is stopped. */
export function webServer(image, port, text, address = "127.0.0.1") {
  const program = `require("http").createServer((_, page) => page.end("${text}\\n")).listen(${port}, () => console.log("serving"))`;
  const serve = image
    ? [`httpd -p ${address}:${port}`, "echo serving", "sleep 600"]
    : [`${process.execPath} -e '${program}'`];
  const resources = { cpu: 0.1, memory: "128MB" };
  return { image, resources, ports: [`*:${port}`], commands: [`echo ${text} > index.html`, ...serve] };
}

/** Runs `berth attach` until it has a port. */
export async function attachTo(berth, id, ...flags) {
  const command = berth.spawn(["attach", id, ...flags]);
  const isReady = ({ stdout, stderr }) => stdout.includes("serving") && /http:\/\/[\d.:]+/.exec(stderr)?.[0];
  const url = await until(() => {
    if (command.child.exitCode !== null) throw new Error(command.output().stderr);
    return isReady(command.output());
  }, "the port is forwarded");
  const page = async () => (await fetch(url)).text();
  return { ...command, url, page, detach: () => command.child.kill("SIGINT") && command.done };
}

/**
 * Each round attaches five times to one job: while it is queued, as it leaves the queue, twice at once while it runs,
 * and after its end. An attach counts only if it reaches the job's page, complains of nothing, and gives the verdict.
 */
export async function attachMany({ berth, image }, rounds, onTheWay = async () => {}) {
  const [states, failures] = [{}, []];
  for (let round = 0; round < rounds; round++) {
    const { capacity, reserved } = (await berth.json("fleet", "ls"))
      .flatMap(({ hosts }) => hosts)
      .find(({ name }) => name === berth.hostName);
    const cpu = Number((capacity.cpus - reserved.cpus).toFixed(3));
    const blocker = await berth.submit({ image, commands: "sleep 600", resources: { cpu, memory: "64MB" } });
    const id = await berth.submit(webServer(image, await freePort(), `page-${round}`));
    const pages = [];
    const attach = async () => {
      const { state } = await berth.job(id);
      states[state] = (states[state] ?? 0) + 1;
      const attached = attachTo(berth, id);
      pages.push(attached.then(async (one) => ({ page: await one.page(), done: one.done })));
    };

    await attach();
    await berth.request(`/v1/jobs/${blocker}/stop`, { method: "POST" });
    await berth.when(id, ({ state }) => state !== "queued");
    await onTheWay(id, round);
    await attach();
    // A job's first lines can reach the control plane before the report that it has started.
    await berth.printed(id, "serving");
    await berth.when(id, ({ state }) => state === "running");
    await Promise.all([attach(), attach()]);
    const results = await Promise.allSettled(pages);

    await berth.cli("stop", id);
    states.stopped = (states.stopped ?? 0) + 1;
    results.push({ value: { page: `page-${round}\n`, done: berth.cli("attach", id) } });
    for (const { value, reason } of results) {
      const { code, stdout, stderr } = (await value?.done) ?? {};
      const isRight = value?.page === `page-${round}\n` && code === 130 && stdout === "serving\n";
      if (!isRight || !/The job "[^"]+" was stopped\./.test(stderr) || /not forwarded|Could not/.test(stderr))
        failures.push(reason ?? stderr);
    }
  }
  return { states, failures };
}
