import { expect, it } from "vitest";
import { GiB, HOUR, MiB } from "../../core/units.ts";
import { noEvidence } from "../../core/verdict/evidence.ts";
import { judge } from "../../core/verdict/judge.ts";
import { refusedMemoryIn } from "../../core/verdict/refused-memory.ts";
import { signsIn } from "../../core/verdict/signs.ts";
import { saysSpaceIsTooLittle } from "../../core/verdict/too-little-space.ts";

const plan = {
  outputs: [],
  runtime: "docker",
  image: "app:1",
  commands: ["x"],
  memoryBytes: 8 * GiB,
  shmBytes: GiB,
  diskBytes: 0,
  stopDurationSeconds: 10,
};
const verdictOn = (seen, policy = {}) =>
  judge({
    plan,
    policy: { onOom: "fail", onDiskFull: "fail", ...policy },
    evidence: { ...noEvidence(), phase: "run", startedAt: 0, endedAt: 60_000, exitCode: 1, ...seen },
  });

const printed = (output, hasGpus = true) => ({
  signs: signsIn(output, { hasGpus }),
  memory: { kills: {}, refused: refusedMemoryIn(output) },
});
const killed = (kills) => ({ memory: { kills, peakBytes: 8 * GiB, firstKillAt: 41_000 } });
const belowLimit = (kills) => ({ memory: { kills, peakBytes: GiB, isBelowLimit: true } });
const by = (who, rest = {}) => ({
  interruption: { by: who, at: 50_000, forced: true, unconfirmed: false, ...rest },
  exitCode: 137,
});
const before = { path: "/data", totalBytes: 20 * GiB, freeBytes: 10 * GiB, totalInodes: 1000, freeInodes: 900 };
const full = (rest) => ({ disk: { before, full: { resource: "bytes", since: 58_000, at: 59_000 }, ...rest } });
const wrote = (bytes, files = 1) => ({ bytes, files });

// biome-ignore format: a table
it.each([
  ["the cgroup's count alone", killed({ cgroup: 1 }), "oom_killed", /kernel killed a process at the job's 8 GiB memory limit, 41 s after/],
  ["the engine's event alone", killed({ engine_event: 1 }), "oom_killed", /a process/],
  ["the engine's flag alone", killed({ engine_flag: 1 }), "oom_killed", /a process/],
  ["three witnesses of two kills", killed({ cgroup: 2, engine_event: 1, engine_flag: 1 }), "oom_killed", /2 processes/],
  ["a kill and exit 0", { ...killed({ cgroup: 1 }), exitCode: 0 }, "oom_killed", /exited with code 0/],
  ["137 with a low peak", { exitCode: 137, memory: { kills: {}, peakBytes: MiB, hostKills: 1 } }, "exit_nonzero", /recorded no out-of-memory kill.* did kill something on this host.* at most 1 MiB of 8 GiB/],
  ["a kill at the limit that no sample came near", { memory: { kills: { engine_event: 1 }, peakBytes: MiB } }, "oom_killed", /between two of Berth's samples, the highest of which was 1 MiB/],
  ["137 with a peak at the limit", { exitCode: 137, ...killed({}) }, "exit_nonzero", /suspected, since the job's memory use reached/],
  ["137 just as the host killed something", { exitCode: 137, memory: { kills: {}, hostKills: 1 } }, "exit_nonzero", /suspected, since the kernel/],
  ["137 with a low peak, on a host that killed nothing", { exitCode: 137, memory: { kills: {}, peakBytes: MiB, hostKills: 0 } }, "exit_nonzero", /for this job\. Its peak was 1 MiB of 8 GiB\.$/],
  ["a child that a full host killed", belowLimit({ cgroup: 1 }), "oom_killed", /^The host ran out of memory.* 8 GiB limit was not the cause\. Its peak was 1 GiB/],
  ["a stop after a full host's kill", { ...belowLimit({ cgroup: 1 }), ...by("user") }, "stopped", /1 process was killed because the host ran out of memory/],
  ["a heap that ran out", printed("java.lang.OutOfMemoryError: Java heap space"), "exit_nonzero", /ran out of heap/],
  ["an array that NumPy could not allocate", printed("numpy._core._exceptions._ArrayMemoryError: Unable to allocate 70.0 GiB"), "exit_nonzero", /asked for 70 GiB of memory and was refused/],
  ["137 at the limit, after a refusal that the job survived", { exitCode: 137, memory: { kills: {}, peakBytes: 8 * GiB, refused: {} } }, "exit_nonzero", /suspected, since the job's memory use reached/],
  ["Berth's kill on a stop", { ...by("user"), ...killed({}) }, "stopped", /did not exit within 10 s of the stop signal, so Berth killed it/],
  ["Berth's kill at max_duration", { ...by("max_duration"), ...killed({}) }, "timed_out", /max_duration/],
  ["a stop after a kill", { ...by("user"), ...killed({ cgroup: 1 }) }, "stopped", /1 process was killed/],
  ["a job that hung after a kill", { ...by("max_duration"), ...killed({ cgroup: 1 }) }, "oom_killed", /kept running until its max_duration/],
  ["a reboot during a stop", { ...by("user", { forced: false }), exitCode: undefined, fault: { kind: "lost", cause: "reboot", detail: "its boot id changed" } }, "stopped", /host rebooted .* end of the log may be missing/],
  ["a stop that nothing confirmed", by("user", { unconfirmed: true }), "stopped", /could not confirm that the job has ended/],
  ["a disk that the job filled", full({ written: wrote(10 * GiB), neighbour: wrote(0) }), "disk_full", /This job filled the disk/],
  ["a disk that a neighbour filled", full({ written: wrote(MiB), neighbour: wrote(9 * GiB) }), "disk_full", /not because of this job.*another job wrote 9 GiB/],
  ["a full disk that the job never touched", full({ written: wrote(0, 0), neighbour: wrote(9 * GiB) }), "exit_nonzero", /out of space.*not because of this job/],
  ["a neighbour's full disk, in which the job found no room to begin", full({ written: wrote(0, 0), neighbour: wrote(9 * GiB), isSaidTooSmall: true }), "disk_full", /not because of this job/],
  ["a full disk with no measurements", full({}), "disk_full", /could not tell whose/],
  ["a disk that nobody's files explain", { ...full({ written: wrote(MiB), neighbour: wrote(0, 0), measuredFull: true }) }, "disk_full", /could not tell whose/],
  ["a neighbour's full disk that the job outlived", { ...full({ written: wrote(MiB), neighbour: wrote(9 * GiB) }), endedAt: 90_000 }, "exit_nonzero", /not because of this job/],
  ["a job stuck on the disk that it filled", { ...by("max_duration"), ...full({ written: wrote(10 * GiB) }) }, "disk_full", /58 s after the start.*until its max_duration/],
  ["a disk that was full hours before", { ...full({ written: wrote(10 * GiB) }), endedAt: 3 * HOUR }, "exit_nonzero", /was out of space/],
  ["talk of no space, on a disk that had some", { disk: { before }, signs: ["no_space"] }, "exit_nonzero", /never saw it full/],
  ["talk of no space, on a disk that cannot be seen", { signs: ["no_space"], ...killed({}) }, "exit_nonzero", /suggests that the disk was full/],
  ["talk of no space, with /dev/shm never used", { disk: { before }, signs: ["no_space"], shm: { used: false }, ...killed({}) }, "exit_nonzero", /never saw it full/],
  ["a /dev/shm that was full long before", { shm: { peakBytes: GiB, fullAt: 9000 } }, "exit_nonzero", /code 1/],
  ["torchrun's SIGBUS, a while after /dev/shm was full", { ...printed("Signal 7 (SIGBUS) received by PID 12"), shm: { peakBytes: GiB, fullAt: 9000 } }, "shm_full", /shared memory/],
  ["an error of D-Bus, a while after /dev/shm was full", { ...printed("D-Bus error, and dbus error"), shm: { peakBytes: GiB, fullAt: 9000 } }, "exit_nonzero", /code 1/],
  ["a full /dev/shm", { shm: { peakBytes: GiB, fullAt: 59_000 } }, "shm_full", /1 GiB of shared memory/],
  ["a full /dev/shm and exit 0", { shm: { peakBytes: GiB, fullAt: 59_000 }, exitCode: 0 }, "completed", /code 0/],
  ["talk of no space, with /dev/shm used and room under the peak's bound", { disk: { before }, signs: ["no_space"], shm: { used: true }, memory: { kills: {}, peakBoundBytes: 2 * GiB } }, "shm_full", /1 GiB of shared memory/],
  ["talk of no space, with /dev/shm used and a bound under its size", { disk: { before }, signs: ["no_space"], shm: { used: true }, memory: { kills: {}, peakBoundBytes: MiB } }, "exit_nonzero", /never saw it full/],
  ["137 as the host killed something, in a cgroup that counted no kill", { exitCode: 137, memory: { kills: {}, hostKills: 1, peakBoundBytes: GiB } }, "exit_nonzero", /no out-of-memory kill for this job\.$/],
  ["a max_duration that passed with no shim", { ...by("max_duration", { forced: false, missed: true }), exitCode: 0 }, "timed_out", /shim was not running then.*exited with code 0, 60 s after/],
  ["a shutdown", { fault: { kind: "lost", cause: "shutdown", detail: "that stops every job" } }, "host_lost", /shut down while the job was running/],
  ["a reboot", { fault: { kind: "lost", cause: "reboot", detail: "its boot id changed" } }, "host_lost", /rebooted/],
  ["the shim's own bug", { fault: { kind: "internal", detail: "x is undefined" } }, "internal_error", /shim failed/],
])("judges %s", (_, seen, reason, message) => {
  expect(verdictOn(seen)).toMatchObject({ reason, message: expect.stringMatching(message) });
});

// biome-ignore format: a table
it.each([
  ["PyTorch", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 3.00 GiB."],
  ["llama.cpp", "allocating 9000.00 MiB on device 0: cudaMalloc failed: out of memory"],
  ["cuBLAS", "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"],
  ["cuDNN", "Could not create cudnn handle: CUDNN_STATUS_ALLOC_FAILED"],
  ["cuFFT", "cupy.cuda.cufft.CuFFTError: CUFFT_ALLOC_FAILED"],
  ["cuRAND", "cupy_backends.cuda.libs.curand.CURANDError: CURAND_STATUS_ALLOCATION_FAILED"],
  ["cuSOLVER", "RuntimeError: cusolver error: CUSOLVER_STATUS_ALLOC_FAILED"],
  ["cuSPARSE", "CuSparseError: CUSPARSE_STATUS_ALLOC_FAILED"],
  ["NCCL", "Last error:\nCuda failure 2 'out of memory'"],
  ["JAX's pool", "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 3221225472 bytes."],
  ["JAX with no pool", "RESOURCE_EXHAUSTED: Failed to allocate request for 3.00GiB (3221225472B) on device ordinal 1"],
  ["TensorFlow", "OOM when allocating tensor with shape[64,512] and type float on /job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc"],
  ["CUDA's driver", "RuntimeError: CUDA driver error: out of memory"],
  ["Triton", "RuntimeError: Triton Error [CUDA]: out of memory"],
  ["CTranslate2", "RuntimeError: CUDA failed with error out of memory"],
  ["cuDNN 9", "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"],
  ["NCCL's allocator", "Failed to CUDA calloc 536870912 bytes"],
  ["Keras", "Out of memory while trying to allocate 3221225472 bytes.\n\t [[{{node StatefulPartitionedCall}}]]"],
  ["eager TensorFlow", "{{function_node __wrapped__Cast_device_/job:localhost/replica:0/task:0/device:GPU:0}} failed to allocate memory [Op:Cast]"],
  ["CuPy", "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 3,221,225,472 bytes"],
])("blames the GPU's memory when %s says that it ran out", (_, output) => {
  expect(verdictOn(printed(output))).toMatchObject({
    reason: "exit_nonzero",
    message: expect.stringContaining("That means the GPU's memory"),
  });
});

// biome-ignore format: a table
it.each([
  ["JAX runs out of the host's memory", "RESOURCE_EXHAUSTED: Out of memory allocating 3221225472 bytes."],
  ["TensorFlow runs out of the host's memory", "OOM when allocating tensor with shape[64,512] and type float on /job:localhost/replica:0/task:0/device:CPU:0 by allocator cpu\nFound /device:GPU:0"],
  ["CUDA cannot pin the host's memory", "failed to alloc 3221225472 bytes on host: CUDA_ERROR_OUT_OF_MEMORY: out of memory"],
  ["XLA runs out of memory in a job with no GPU", "Failed to allocate request for 3.00GiB (3221225472B) on device ordinal 0", false],
  ["a gRPC service refuses a call", "RESOURCE_EXHAUSTED: Quota exceeded for requests per minute."],
  ["cuFFT fails without saying why", "RuntimeError: cuFFT error: CUFFT_INTERNAL_ERROR"],
  ["cuBLAS fails for another reason", "CUBLAS_STATUS_INVALID_VALUE"],
])("does not blame the GPU's memory when %s", (_, output, hasGpus = true) => {
  expect(verdictOn(printed(output, hasGpus)).message).not.toContain("GPU");
});

// Each line is what that program printed when it asked for far more memory than its host had.
// biome-ignore format: a table
it.each([
  ["NumPy", "numpy._core._exceptions._ArrayMemoryError: Unable to allocate 298. GiB for an array with shape (200000, 200000) and data type float64", 298 * GiB],
  ["PyTorch", "RuntimeError: [enforce fail at alloc_cpu.cpp:127] err == 0. DefaultCPUAllocator: can't allocate memory: you tried to allocate 360000000000 bytes.", 360e9],
  ["JAX", "jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 360000000000 bytes.", 360e9],
  ["R", "Error: cannot allocate vector of size 372.5 Gb", 372.5 * GiB],
  ["Rust", "memory allocation of 429496729600 bytes failed", 400 * GiB],
  ["Go, with a size", "runtime: out of memory: cannot allocate 429496729600-byte block (3932160 in use)", 400 * GiB],
  ["Java", "# Native memory allocation (mmap) failed to map 143165554688 bytes. Error detail: committing reserved memory.", 143_165_554_688],
  ["Python", "MemoryError", undefined],
  ["Python's mmap", "OSError: [Errno 12] Cannot allocate memory", undefined],
  ["TensorFlow", "OOM when allocating tensor with shape[300000,300000] and type float on /job:localhost/replica:0/task:0/device:CPU:0 by allocator mklcpu", undefined],
  ["C++", "terminate called after throwing an instance of 'std::bad_alloc'", undefined],
  ["Go", "fatal error: runtime: out of memory", undefined],
  ["Node", "RangeError: Array buffer allocation failed", undefined],
  ["Ruby", "-e: failed to allocate memory (NoMemoryError)", undefined],
  ["an older Perl", "Out of memory!", undefined],
  ["a newer Perl", "Out of memory in perl:util:safesysrealloc", undefined],
  ["dd", "dd: memory exhausted by input buffer of size 429496729600 bytes (400 GiB)", undefined],
])("says that memory was refused when %s says so", (_, line, refusedBytes) => {
  const { reason, message, hint, evidence } = verdictOn(printed(`An earlier line\n${line}\n`));
  expect([reason, evidence.refusedBytes]).toEqual(["exit_nonzero", refusedBytes]);
  expect(message).toMatch(/asked for .*memory and was refused\. Nothing was killed at the 8 GiB memory limit\.$/);
  expect(hint).toMatch(refusedBytes ? /set resources\.memory to more than \d+GB\.$/ : /larger than the host's memory/);
});

it.each([
  ["numpy._core._exceptions._ArrayMemoryError: Unable to allocate 2.00 EiB for an array with shape", 2 ** 61],
  ["pyarrow.lib.ArrowMemoryError: malloc of size 281474976710656 failed", 2 ** 48],
])("does not advise a size that no host has, after %j", (output, refusedBytes) => {
  const { hint, evidence } = verdictOn(printed(output));
  expect([hint, evidence.refusedBytes]).toEqual([expect.stringMatching(/^No host has that much/), refusedBytes]);
});

it.each([
  "E       MemoryError",
  "ERROR:root:MemoryError",
  "task failed: MemoryError()",
  "Error in f(x) : std::bad_alloc",
])("knows a refusal that another program passes on as %j", (output) =>
  expect(verdictOn(printed(output)).message).toContain("was refused"),
);

it("gives the size of the last request that was refused", () => {
  const output = "memory allocation of 5000 bytes failed\nbash: xrealloc: cannot allocate 900000064 bytes\n";
  expect(verdictOn(printed(output)).evidence.refusedBytes).toBe(900_000_064);
});

it("does not say that nothing was killed if on_oom: ignore has let a kill pass", () => {
  const { message } = verdictOn({ memory: { kills: { cgroup: 1 }, refused: {} } }, { onOom: "ignore" });
  expect(message).toMatch(/was refused\. While the job ran, 1 process was killed/);
});

it("does not advise more memory when the refused request would have fitted in the job's limit", () => {
  const { hint } = verdictOn(printed("_ArrayMemoryError: Unable to allocate 2.98 GiB for an array"));
  expect([hint.includes("ulimit -v"), hint.includes("resources.memory")]).toEqual([true, false]);
});

it.each([
  ["-Xmx", 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space'],
  ["--max-old-space-size", "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory"],
  ["R_MAX_VSIZE", "Error: vector memory limit of 200.0 Mb reached, see mem.maxVSize()"],
])("names %s when a runtime reaches its own limit", (setting, output) => {
  expect(verdictOn(printed(output)).hint).toContain(setting);
});

it.each([
  "java.lang.OutOfMemoryError: unable to create native thread: possibly out of memory or process/resource limits reached",
  '    except MemoryError:\n  File "train.py", line 3',
  "MemoryError: Parser stack overflowed - Python source too complex to parse",
  "main.o: undefined reference to `std::bad_alloc::~bad_alloc()'",
  "ImportError: libgomp.so.1: cannot allocate memory in static TLS block",
  "NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory",
])("does not blame memory for %j", (output) => {
  expect(verdictOn(printed(output)).message).toBe("The job exited with code 1 after 60 s.");
});

const withRoomToSpare = (output) => ({
  disk: { before, isSaidTooSmall: saysSpaceIsTooLittle(output) },
  shm: { used: true },
  memory: { kills: {}, peakBytes: 2 * GiB },
});

it.each([
  ["APT", "E: You don't have enough free space in /var/cache/apt/archives/."],
  ["RPM", "\tinstalling package big-1-1.noarch needs 181MB more space on the / filesystem"],
  ["datasets", "OSError: Not enough disk space. Needed: 391.16 GiB (download: 111.76 GiB, generated: 279.40 GiB"],
])("asks for more disk, and not more /dev/shm, when %s finds too little free space", (_, line) => {
  const { reason, message, hint } = verdictOn(withRoomToSpare(`An earlier line\n${line}\n`));
  expect([reason, hint.includes("resources.disk")]).toEqual(["exit_nonzero", true]);
  expect(message).toMatch(/found too little free space on the disk\. The disk had 10 GiB free at the start\.$/);
});

it.each([
  'f"Not enough disk space. Needed: {size_str(needed)}"',
  "After this operation, 226 MB of additional disk space will be used.",
])("does not blame the disk for %j", (output) => {
  expect(verdictOn(withRoomToSpare(output)).message).toBe("The job exited with code 1 after 60 s.");
});

it("blames the GPU when the refused memory was the GPU's", () => {
  const { message } = verdictOn(printed("MemoryError: std::bad_alloc: CUDA error: cudaErrorMemoryAllocation"));
  expect([message.includes("the GPU's memory"), message.includes("refused")]).toEqual([true, false]);
});

it.each([
  [0, "completed"],
  [3, "exit_nonzero"],
  [137, "oom_killed"],
])("under on_oom: ignore, a kill and exit %i is %s", (exitCode, reason) => {
  expect(verdictOn({ ...killed({ cgroup: 1 }), exitCode }, { onOom: "ignore" })).toMatchObject({
    reason,
    evidence: { oomKills: 1 },
  });
});
