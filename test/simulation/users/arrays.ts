// What people do with an array: submit it, perhaps stop it, run its failures again, and remove it.
import { createHash } from "node:crypto";
import { MINUTE, SECOND } from "../../../core/units.ts";
import { fileOf, withDefaults } from "./jobs.ts";
import { clientOf, requestRemoval, untilAccepted, uploadInput } from "./users.ts";

/** The item of this number. It is text that a careless reader would take for something else. */
export const itemOf = ({ itemLength = 0 }, number) => `item ${number}, "\${{ secrets.s0 }}"`.padEnd(itemLength);

/**
 * `array` has its `count` of children, the `traits` that all of them ask for, and `deedsOf(index)`, which gives what one
 * really does. It may have a `concurrency`, `maxFailures`, and `list`: "inline" or "file", with perhaps a `chunk`.
 */
export async function submitArray(world, wanted) {
  const array = addArray(world, { deedsOf: () => ({}), ...wanted, traits: withDefaults(wanted.traits) });
  const { traits, count, list, chunk, concurrency, maxFailures } = array;
  const client = clientOf(world, traits.owner);
  const file = fileOf(traits, traits.hasFiles ? await uploadInput(world, client) : undefined);
  const items = list && Array.from({ length: count * (chunk ?? 1) }, (_, number) => itemOf(array, number));
  const each = list === "file" ? await uploadList(world, client, items) : items;
  const job = { ...file, env: { ...file.env, ARRAY: array.number }, array: list ? undefined : count, each, chunk };

  const submit = () => client.submit({ ...job, concurrency, max_failures: maxFailures }, `array ${array.number}`);
  array.id = await untilAccepted(world, submit);
  world.note(`array ${array.number} is ${array.id}`, JSON.stringify(wanted));
  return array;
}

/** The children now do what `deedsOf` says, as if their author had mended them. */
export async function rerunFailures(world, source, deedsOf) {
  const { count, traits, list, chunk, concurrency, maxFailures } = source;
  const array = addArray(world, { count, traits, list, chunk, concurrency, maxFailures, deedsOf, source });
  const changes = { env: { ARRAY: array.number } };
  const options = { failed: true, changes, idempotencyKey: `array ${array.number}` };
  array.id = (await clientOf(world, traits.owner).rerun(source.id, options)).id;
  world.note(`array ${array.number} is ${array.id}`, `a rerun of ${source.id}`);
  return array;
}

export async function stopArray(world, array) {
  world.note("a user stops", array.id);
  world.audit.arrays.sawStopAsked(array);
  await clientOf(world).stop(array.id);
  world.audit.arrays.sawStopTaken(array);
}

export async function removeArray(world, array) {
  world.note("a user removes", array.id);
  array.isRemoved = true;
  await requestRemoval(world, array.id);
}

export const untilEnded = (world, array) => world.until(() => array.record?.verdict, 2 * SECOND);

/** One array's whole life, for a seed. `traits` are what its children ask for, and what most of them do. */
export async function liveWithArray(world, traits) {
  const { chance, time } = world;
  const list = chance.pick([undefined, "inline", "file", "file"]);
  const count = chance.pick([0, 1, 5, 12, 12, 24]);
  const failing = chance.pick([0, 0.2, 0.6]);
  const hungry = traits.mostMemoryGiB ? chance.pick([0.1, 0.9]) : 0;
  const deeds = Array.from({ length: count }, () => ({
    ...(chance.happens(failing) && { failingRuns: 99 }),
    ...(hungry > 0 && !chance.happens(hungry) && { usesGiB: 0.5 }),
  }));
  const array = await submitArray(world, {
    count,
    list,
    chunk: list && chance.pick([undefined, undefined, 3]),
    concurrency: chance.pick([undefined, 1, 2, 3]),
    maxFailures: chance.pick([undefined, undefined, 0, 2]),
    traits: { ...traits, seconds: Math.min(traits.seconds, 20), outputs: chance.pick([[], ["out"], ["out"]]) },
    deedsOf: (index) => deeds[index],
  });
  if (chance.happens(0.5)) troubleAdvances(world);
  if (chance.happens(0.25)) await time.sleep(chance.between(0, 2 * MINUTE)).then(() => stopArray(world, array));

  const chain = [array];
  for (let reruns = chance.pick([0, 1, 1, 2]); ; reruns--) {
    await untilEnded(world, chain.at(-1));
    if (reruns === 0 || chain.at(-1).record.state === "succeeded") break;
    const stillFails = reruns > 1 ? (index) => (index % 2 === 0 ? deeds[index] : {}) : () => ({});
    chain.push(await rerunFailures(world, chain.at(-1), stillFails));
  }
  const latest = chain.pop();
  for (const earlier of chance.shuffled(chain)) if (chance.happens(0.7)) await removeArray(world, earlier);
  await time.sleep(10 * SECOND);
  world.audit.arrays.sawOutputs(latest, await clientOf(world).outputs(latest.id));
  world.audit.arrays.sawOutcomes(latest, await clientOf(world).outcomePage(latest.id));
  if (chance.happens(0.6)) await removeArray(world, latest);
}

/** Chance alone hardly ever has two advances overlap, or has one die between opening a batch and making it. */
function troubleAdvances({ audit, chance, faults }) {
  faults.rates = { ...faults.rates, "duplicate advance": 0.7, "stalled advance": chance.pick([0, 0.2]) };
  const dyingShare = chance.pick([0, 0.3]);
  const sawParent = audit.arrays.sawParent.bind(audit.arrays);
  audit.arrays.sawParent = (record) => {
    sawParent(record);
    if (record.progress.open.length > 0 && chance.happens(dyingShare)) faults.strikeNext("crash");
  };
}

function addArray(world, wanted) {
  const array = { ...wanted, number: world.arrays.length, children: new Map() };
  world.arrays.push(array);
  return array;
}

async function uploadList({ bucket }, client, items) {
  const bytes = Buffer.from(items.map((item) => `${JSON.stringify([item])}\n`).join("") || "\n");
  const archive = { sha256: createHash("sha256").update(bytes).digest("hex"), bytes: bytes.length };
  const { upload } = await client.uploadTicket(archive);
  if (upload) bucket.put(upload.url, bytes);
  return { archive, count: items.length };
}
