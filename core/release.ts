import manifest from "../package.json" with { type: "json" };

export const RELEASE = manifest.version;

export const isOlderRelease = (other: string): boolean => other.localeCompare(RELEASE, "en", { numeric: true }) < 0;
