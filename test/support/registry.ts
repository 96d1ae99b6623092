// A registry on loopback, which Docker accepts without TLS. Each repository can misbehave in its own way.
import { once } from "node:events";
import { createServer } from "node:http";
import { busyboxLayer, digestOf, HOST_ARCH } from "./images.ts";

const MANIFEST = "application/vnd.docker.distribution.manifest.v2+json";
const MANIFEST_LIST = "application/vnd.docker.distribution.manifest.list.v2+json";

export function refuse(response, status, code, message) {
  response.writeHead(status, { "content-type": "application/json", "www-authenticate": 'Basic realm="test"' });
  response.end(JSON.stringify({ errors: [{ code, message }] }));
  return true;
}

/** An `onManifest` for a private repository, which takes any credentials. */
export const refuseAnonymous = ({ headers }, response) =>
  !headers.authorization && refuse(response, 401, "UNAUTHORIZED", "who?");

export class Registry {
  #repositories = new Map();
  #blobs = new Map();

  /** With `challenges`, clients are asked for credentials, and so send any that they have. */
  static async start({ challenges = false, address = "127.0.0.1" } = {}) {
    const registry = new Registry();
    registry.challenges = challenges;
    registry.busybox = await busyboxLayer();
    registry.server = createServer((request, response) => {
      if (request.url !== "/v2/") return registry.#serve(request, response);
      return registry.challenges && !request.headers.authorization
        ? refuse(response, 401, "UNAUTHORIZED", "sign in")
        : response.end();
    });
    await once(registry.server.listen(0, address), "listening");
    return registry;
  }

  name(repository, tag = "1") {
    const { address, port } = this.server.address();
    return `${address}:${port}/${repository}:${tag}`;
  }

  /**
   * Adds or replaces a repository, under every tag, and returns an image's name. `onManifest` and `onLayer` may answer
   * a request themselves, and then return true. `listedAs` puts the image behind a list with that one architecture.
   */
  add(repository, { layers = [this.busybox], config = {}, architecture = HOST_ARCH, listedAs, ...hooks } = {}) {
    const rootfs = { type: "layers", diff_ids: layers.map(({ diffId }) => diffId) };
    const settings = { Env: ["PATH=/bin"], Labels: { repository }, ...config };
    const image = this.#store(MANIFEST, {
      schemaVersion: 2,
      mediaType: MANIFEST,
      config: this.#store("application/vnd.docker.container.image.v1+json", {
        architecture,
        os: "linux",
        config: settings,
        rootfs,
      }),
      layers: layers.map(({ blob }) => this.#store("application/vnd.docker.image.rootfs.diff.tar.gzip", blob)),
    });
    const manifests = [{ ...image, platform: { os: "linux", architecture: listedAs } }];
    const top = listedAs
      ? this.#store(MANIFEST_LIST, { schemaVersion: 2, mediaType: MANIFEST_LIST, manifests })
      : image;
    this.#repositories.set(repository, { top, image, ...hooks, layersSent: 0 });
    return this.name(repository);
  }

  /** The name of the image itself, and not of a list that it is behind. */
  nameByPlatformDigest(repository) {
    return this.name(repository).replace(/:1$/, `@${this.#repositories.get(repository).image.digest}`);
  }

  layersSent(repository) {
    return this.#repositories.get(repository).layersSent;
  }

  stop() {
    this.server.closeAllConnections();
    this.server.close();
  }

  #store(mediaType, content) {
    const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
    this.#blobs.set(digestOf(bytes), { mediaType, bytes });
    return { mediaType, size: bytes.length, digest: digestOf(bytes) };
  }

  #serve(request, response) {
    const [, name, kind, reference] = /^\/v2\/(.+)\/(manifests|blobs)\/(.+)$/.exec(request.url) ?? [];
    const repository = this.#repositories.get(name);
    if (!repository) return refuse(response, 404, "MANIFEST_UNKNOWN", "manifest unknown");
    if (kind === "manifests" && repository.onManifest?.(request, response)) return;
    const digest = reference.startsWith("sha256:") ? reference : repository.top.digest;
    const { mediaType, bytes } = this.#blobs.get(digest);
    response.writeHead(200, {
      "content-type": mediaType,
      "content-length": bytes.length,
      "docker-content-digest": digest,
    });
    if (mediaType.endsWith("gzip")) {
      repository.layersSent++;
      if (repository.onLayer?.(bytes, response)) return;
    }
    response.end(bytes);
  }
}
