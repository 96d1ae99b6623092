/** The flags that override a job file, and the key that each stands for. */
export const jobFlags = [
  { name: "name", flag: "-n, --name <name>", path: ["name"], help: "the job's name" },
  { name: "image", flag: "--image <image>", path: ["image"], help: "the container image" },
  { name: "entrypoint", flag: "--entrypoint <line>", path: ["entrypoint"], help: "run this program, with no shell" },
  { name: "cpu", flag: "--cpu <count>", path: ["resources", "cpu"], help: "CPUs to reserve, such as 2 or 0.5" },
  { name: "memory", flag: "--memory <size>", path: ["resources", "memory"], help: "the memory limit, such as 8GB" },
  { name: "gpu", flag: "--gpu <gpus>", path: ["resources", "gpu"], help: "GPUs, such as 1 or 24GB.." },
  { name: "disk", flag: "--disk <size>", path: ["resources", "disk"], help: "disk to reserve, such as 50GB.." },
  { name: "shmSize", flag: "--shm-size <size>", path: ["resources", "shm_size"], help: "the size of /dev/shm" },
  { name: "maxDuration", flag: "--max-duration <time>", path: ["max_duration"], help: "a time limit, such as 6h" },
  { name: "priority", flag: "--priority <0-100>", path: ["priority"], help: "higher goes first" },
  { name: "fleet", flag: "--fleet <name>", path: ["fleets"], help: "run only on this fleet" },
] as const;

export type JobFlags = Partial<Record<(typeof jobFlags)[number]["name"], string>> & { env?: string[] };
