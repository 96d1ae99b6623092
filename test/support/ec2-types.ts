// A small region for the fake EC2. The sizes are EC2's, and the prices are made up to be near its own.
const type = (name, cpus, gibibytes, price, rest = {}) => ({ name, cpus, gibibytes, price, arch: "x86_64", ...rest });
const nvidia = (name, count, mebibytes) => ({ gpu: { name, count, mebibytes, manufacturer: "NVIDIA" } });

export const ZONES = ["us-east-1a", "us-east-1b"];

export const TYPES = [
  type("t3.large", 2, 8, 0.06, { isBurstable: true }),
  type("c6i.large", 2, 4, 0.085),
  type("m6i.large", 2, 8, 0.096),
  type("r6i.large", 2, 16, 0.126),
  type("m6i.xlarge", 4, 16, 0.192),
  type("r6i.xlarge", 4, 32, 0.252),
  type("m6i.2xlarge", 8, 32, 0.384),
  type("r6i.2xlarge", 8, 64, 0.504),
  type("m6i.4xlarge", 16, 64, 0.768),
  type("m6i.metal", 128, 512, 6.144, { isMetal: true }),
  type("m7g.large", 2, 8, 0.08, { arch: "arm64" }),
  type("g4dn.xlarge", 4, 16, 0.526, nvidia("T4", 1, 16384)),
  type("g6.xlarge", 4, 16, 0.805, { ...nvidia("L4", 1, 22888), zones: ZONES.slice(1) }),
  type("g6.12xlarge", 48, 192, 4.6, nvidia("L4", 4, 22888)),
  type("g4ad.xlarge", 4, 16, 0.379, {
    gpu: { name: "Radeon Pro V520", count: 1, mebibytes: 8192, manufacturer: "AMD" },
  }),
  type("mac1.metal", 12, 32, 0.01, { arch: "x86_64_mac" }),
];
