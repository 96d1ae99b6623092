import manifest from "../package.json" with { type: "json" };

export const RELEASE = manifest.version;

/** For a client, about the release that its control plane has named. It says nothing unless that release is older. */
export function describeOlderRelease(release = "0.1.0"): string | undefined {
  if (release.localeCompare(RELEASE, "en", { numeric: true }) >= 0) return undefined;
  return `The control plane runs Berth ${release}, so it lacks what is new in this client's release, ${RELEASE}.`;
}
