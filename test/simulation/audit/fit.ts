// Which machines a job may use, and whether it fits on one.
import { GiB } from "../../../core/units.ts";
import { CATALOGUE } from "../aws/ec2.ts";
import { writtenBy } from "../hosts/program.ts";

/** The manual leaves a host's system 5% of its memory, and an instance's kernel sees less than its type has. */
const USABLE_MEMORY = { ofMachine: 0.95, ofType: 0.85 };

export const MEASURES = ["cpus", "memoryBytes", "diskBytes", "gpus"];

export const firstSize = ({ cpus, memoryGiB, diskGiB, gpus }) => ({
  cpus,
  memoryBytes: memoryGiB * GiB,
  diskBytes: diskGiB * GiB,
  gpus,
});

export const roomOf = ({ cpus, memoryBytes, diskBytes, gpus }) => ({
  cpus,
  memoryBytes: memoryBytes * USABLE_MEMORY.ofMachine,
  diskBytes,
  gpus: gpus.length,
});

/** Berth's figure for a disk may be out by this much: the system writes there too, and small moves are not recorded. */
export const DISK_NOISE_BYTES = 6 * GiB;

/** What an attempt has reserved, or what it had written by `time` if that is more. */
export const diskTakenBy = ({ engine }, attemptId, { diskBytes }, time) =>
  Math.max(diskBytes, writtenBy(engine.containers.get(attemptId) ?? {}, time));

/** The first measure of which `sizes` together need more than `room` has. */
export const lacking = (room, sizes) =>
  MEASURES.find((measure) => sizes.reduce((sum, size) => sum + size[measure], 0) > room[measure] + 1e-9);

/** An instance serves only its own market, and one with GPUs only the jobs that ask for some. */
export const mayUse = (job, { fleet, market, gpus }) =>
  (job.fleet ?? fleet) === fleet &&
  (!market || ((job.market === "auto" || job.market === market) && (job.gpus > 0 || gpus.length === 0)));

export function fitsSomeType({ cloud }, job, size) {
  const roomIn = ({ cpus, memoryBytes, gpus }) => ({
    cpus,
    memoryBytes: memoryBytes * USABLE_MEMORY.ofType,
    diskBytes: Infinity,
    gpus: gpus?.count ?? 0,
  });
  const types = CATALOGUE.types.filter(({ name }) => cloud?.types?.includes(name) ?? !!cloud);
  // Berth launches no GPUs for a job that asks for none.
  const suits = (type) => !!type.gpus === size.gpus > 0 && !lacking(roomIn(type), [size]);
  return mayUse(job, { fleet: "cloud" }) && types.some(suits);
}

export function couldEverRun(world, job, size) {
  const own = [...world.machines.values()].filter(({ market }) => !market);
  return (
    fitsSomeType(world, job, size) || own.some((machine) => mayUse(job, machine) && !lacking(roomOf(machine), [size]))
  );
}
