// What people do with jobs that depend on each other: submit them as a pipeline or one by one, perhaps stop them, run the
// failures again, and remove them.
import { MINUTE, SECOND } from "../../../core/units.ts";
import { fileOf, withDefaults } from "./jobs.ts";
import { clientOf, requestRemoval, untilAccepted } from "./users.ts";

export const OUTPUT = "out";
export const inputPath = ({ node }) => `from-${node.name}`;

/**
 * A node has its `name`, `traits`, and `needs`, each of which is an earlier `node` with `when`, and perhaps `isInput` and
 * `sameIndex`. An array also has a `count`, and the indexes that are `failing`.
 */
function fileOfNode(run, { name, traits, needs, count, concurrency }, nameOf) {
  const reference = (need) => ({ job: nameOf(need.node), same_index: need.sameIndex });
  const { env, ...file } = fileOf(withDefaults(traits));
  return {
    ...file,
    env: { RUN: run.number, NODE: name },
    array: count,
    concurrency,
    depends_on: needs.map((need) => ({ ...reference(need), when: need.when })),
    inputs: needs.flatMap((need) =>
      need.isInput ? { ...reference(need), output: OUTPUT, path: inputPath(need) } : [],
    ),
  };
}

/** A run is one submission of the nodes. Its `members` are the job or the array for each node, by name. */
function addRun(world, wanted) {
  const run = { ...wanted, number: world.runs.length, members: new Map() };
  world.runs.push(run);
  return run;
}

/** With `receiver`, the pipeline sends a notice to a server of that kind: see aws/outside.ts. */
export async function submitPipeline(world, nodes, { receiver, asTask } = {}) {
  const run = addRun(world, { nodes, isPipeline: true, receiver });
  const jobs = Object.fromEntries(nodes.map((node) => [node.name, fileOfNode(run, node, ({ name }) => name)]));
  const notify = receiver && [{ url: world.outside.urlOf(receiver) }];
  const file = { type: "pipeline", name: "flow", labels: { run: run.number }, notify, jobs };
  const submit = () => (asTask ? world.outside.runTask(file, run) : clientOf(world).submit(file, `run ${run.number}`));
  run.id = await untilAccepted(world, submit);
  world.note(
    `run ${run.number} is ${run.id}`,
    JSON.stringify(nodes, (key, value) => (key === "node" ? value.name : value)),
  );
  return run;
}

/** Each node is submitted a while after the one before, which may have ended by then. */
export async function submitOneByOne(world, nodes) {
  const run = addRun(world, { nodes, ids: new Map() });
  for (const node of nodes) {
    const file = fileOfNode(run, node, ({ name }) => run.ids.get(name));
    const id = await untilAccepted(world, () => clientOf(world).submit(file, `run ${run.number} ${node.name}`));
    run.ids.set(node.name, id);
    world.note(
      `node ${node.name} is ${id}`,
      JSON.stringify(node, (key, value) => (key === "node" ? value.name : value)),
    );
    await world.time.sleep(world.chance.between(0, world.chance.pick([100, 20 * SECOND])));
  }
  return run;
}

/** With `isMended`, nothing fails by itself any more. */
export async function rerunPipeline(world, source, isMended) {
  const run = addRun(world, { nodes: source.nodes, isPipeline: true, receiver: source.receiver, source, isMended });
  const changes = { env: { RUN: run.number }, labels: { run: run.number } };
  run.id = (await clientOf(world).rerun(source.id, { failed: true, changes, idempotencyKey: `run ${run.number}` })).id;
  world.note(`run ${run.number} is ${run.id}`, `a rerun of ${source.id}`);
  return run;
}

export const untilRunEnded = (world, run) => world.until(() => world.audit.graphs.hasEnded(run), 2 * SECOND);

export async function remove(world, id) {
  world.note("a user removes", id);
  world.audit.graphs.removedIds.add(id);
  await requestRemoval(world, id);
}

/** One graph's whole life, for a seed. `traitsOf()` gives what a node asks for. */
export async function liveWithGraph(world, traitsOf) {
  const { chance, time } = world;
  const nodes = randomNodes(chance, traitsOf);
  if (chance.happens(0.4)) world.faults.rates = { ...world.faults.rates, "duplicate advance": 0.5 };
  if (chance.happens(0.3)) dieAfterEndings(world);
  if (chance.happens(0.35)) return liveOneByOne(world, nodes);

  const receiver = chance.pick([undefined, "well", "flaky", "slow", "dead"]);
  if (receiver === "slow") world.queues.notices.backlogMs = 30 * SECOND;
  const isToStop = chance.happens(0.25);
  // A short step would end by itself before its stop is overdue.
  if (isToStop && chance.happens(0.7)) nodes[0].traits.seconds = 120;
  const chain = [await submitPipeline(world, nodes, { receiver, asTask: chance.happens(0.2) })];
  if (isToStop) {
    // A step seldom runs within the first minute, so half of the stops wait for one that does.
    const pauseMs = chance.between(0, MINUTE);
    if (pauseMs < MINUTE / 2) await time.sleep(pauseMs);
    else await world.until(() => hasRunningStep(chain[0]) || world.audit.graphs.hasEnded(chain[0]));
    world.note("a user stops", chain[0].id);
    world.audit.graphs.sawStop(chain[0], "stopAskedAt");
    await clientOf(world).stop(chain[0].id);
    world.audit.graphs.sawStop(chain[0], "stopTakenAt");
  }
  for (let reruns = chance.pick([0, 1, 1, 2]); ; reruns--) {
    await untilRunEnded(world, chain.at(-1));
    if (reruns === 0 || chain.at(-1).record.state === "succeeded") break;
    chain.push(await rerunPipeline(world, chain.at(-1), reruns === 1));
    // The rerun still needs outputs of the pipeline before it.
    if (chance.happens(0.5)) await remove(world, chain.at(-2).id);
  }
  const keepsLast = receiver === "dead" || chance.happens(0.3);
  for (const { id } of chance.shuffled(keepsLast ? chain.slice(0, -1) : chain)) await remove(world, id);
}

/** The rerun's last step takes an input from the first run, which is removed while that step still waits. */
export async function removeSourceOfRerun(world) {
  const step = (name, fails, needs = []) => ({
    name,
    traits: { seconds: world.chance.between(20, 90), outputs: [OUTPUT] },
    needs: needs.map((node) => ({ node, when: "succeeded", isInput: true })),
    failing: [fails],
  });
  const firstSteps = [step("kept", false), step("mended", true)];
  const source = await submitPipeline(world, [...firstSteps, step("last", false, firstSteps)]);
  await untilRunEnded(world, source);
  const rerun = await rerunPipeline(world, source, true);
  await remove(world, source.id);
  await untilRunEnded(world, rerun);
  await remove(world, rerun.id);
}

const hasRunningStep = ({ members }) => [...members.values()].some(({ record }) => record?.state === "running");

/** Each job is removed as soon as it has ended, though later ones may still need its outputs. */
async function liveOneByOne(world, nodes) {
  const run = await submitOneByOne(world, nodes);
  const removeWhenEnded = async ([name, id]) => {
    await world.until(() => run.members.get(name).record.verdict);
    // Only a job that is listed with the others is sure to hear of their endings once they have gone.
    await world.until(() => [...run.members.values()].every(({ record }) => record.awaited?.isListed !== false));
    await remove(world, id);
  };
  if (world.chance.happens(0.7)) await Promise.all([...run.ids].map(removeWhenEnded));
  await untilRunEnded(world, run);
}

/** Chance alone hardly ever has a function die between an ending and what that ending must cause. */
function dieAfterEndings({ audit, chance, faults }) {
  audit.onEnding = () => chance.happens(0.3) && faults.strikeNext("crash");
}

function randomNodes(chance, traitsOf) {
  const nodes = [];
  const count = chance.pick([1, 3, 3]);
  const failingShare = chance.pick([0, 0.25, 0.5]);
  for (let number = 0, total = chance.between(2, 6); number < total; number++) {
    const isArray = chance.happens(0.4);
    const needs = chance.some(nodes, chance.pick([0, 1, 1, 1, 2])).map((node) => ({
      node,
      when: chance.pick(["succeeded", "succeeded", "succeeded", "succeeded", "failed", "ended"]),
      isInput: chance.happens(0.6),
      sameIndex: (isArray && !!node.count && chance.happens(0.7)) || undefined,
    }));
    const failing = Array.from({ length: isArray ? count : 1 }, () => chance.happens(failingShare));
    const shape = isArray && { count, concurrency: chance.pick([undefined, 1]) };
    nodes.push({ name: `n${number}`, traits: { ...traitsOf(), outputs: [OUTPUT] }, needs, failing, ...shape });
  }
  return nodes;
}
