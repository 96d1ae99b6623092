export interface ImageName {
  /** With its registry, if the name has one. */
  repository: string;
  /** A tag, or a digest such as `sha256:…`. Never empty: the engine reads no tag as every tag. */
  version: string;
  /** The name that the engine lists it under. */
  reference: string;
}

const REGISTRY = /(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(?::\d+)?\//.source;
const COMPONENT = /[a-z0-9]+(?:(?:\.|_{1,2}|-+)[a-z0-9]+)*/.source;
const NAME = new RegExp(
  `^((?:${REGISTRY})?${COMPONENT}(?:/${COMPONENT})*)(?::(\\w[\\w.-]{0,127}))?(?:@(sha\\d+:[0-9a-f]{32,}))?$`,
);

export function parseImage(name: string): ImageName | undefined {
  const [, repository, tag = "latest", digest] = NAME.exec(name) ?? [];
  if (repository === undefined) return undefined;
  const reference = digest ? `${repository}@${digest}` : `${repository}:${tag}`;
  return { repository, version: digest ?? tag, reference };
}

/** `docker.io/library/python` and `python:latest` are one image. */
export function canonicalImage(name: string): string {
  return (parseImage(name)?.reference ?? name).replace(/^((index\.)?docker\.io\/)?(library\/(?!.*\/))?/, "");
}
