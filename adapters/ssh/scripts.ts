// What runs on a host. The login shell may be csh or fish, and may print anything, so all that it is given is a few
// plain words; a script goes to /bin/sh on standard input, which also keeps it out of the process table.
import { randomUUID } from "node:crypto";
import { quote } from "shlex";
import type { NodeSource, ShimSettings } from "../../core/host/ssh.ts";

export const SHELL_COMMAND = "exec /bin/sh -s";
export const connectCommand = (installId: string): string => `exec /bin/sh ~/.berth-shim/${installId}/connect`;

/** A script's last word is a line that starts with one of these. */
export const OUTCOME = /berth-(done|failed) ?(.*)$/m;

const PRELUDE = `
umask 077
fail() { echo "berth-failed $*"; exit 1; }
folder="$HOME/.berth-shim/$install_id"
`;

const INSTALL = `
is_usable() {
  "$1" -e 'const [a, b] = process.versions.node.split("."); process.exit(a > 20 || (a == 20 && b >= 20) ? 0 : 1)' >/dev/null 2>&1
}

fetch_node() {
  case $(uname -m) in
    x86_64) arch=x64 ;;
    aarch64 | arm64) arch=arm64 ;;
    *) fail "it has no Node 20.20 or later, and there is none to fetch for $(uname -m)" ;;
  esac
  name="node-v$node_version-linux-$arch"
  url="$node_mirror/v$node_version/$name.tar.gz"
  if command -v curl >/dev/null; then error=$(curl -fsSL -m 80 -o "$work/node.tgz" "$url" 2>&1)
  elif command -v wget >/dev/null; then error=$(wget -q -O "$work/node.tgz" "$url" 2>&1)
  else fail "it has no Node 20.20 or later, and neither curl nor wget to fetch one"
  fi || fail "it has no Node 20.20 or later, and could not fetch $url: $error"
  sum=$(sha256sum "$work/node.tgz") || fail "it has no sha256sum to check Node with"
  case " $node_sha256 " in
    *" \${sum%% *} "*) ;;
    *) fail "the checksum of $url is \${sum%% *}, which is not the expected one" ;;
  esac
  tar -xzf "$work/node.tgz" -C "$work" "$name/bin/node" || fail "it could not unpack Node: is its disk full?"
  is_usable "$work/$name/bin/node" || fail "Node $node_version does not run there. Install Node 20.20 or later on it"
  mv "$work/$name/bin/node" "$folder/node"
}

# A file that has not changed is left alone, since a new one restarts the shim.
put() {
  cat > "$work/$1" || fail "it could not write to $folder: is its disk full?"
  cmp -s "$work/$1" "$folder/$1" || mv "$work/$1" "$folder/$1"
}

prepare() {
  [ "$(uname -s)" = Linux ] || fail "it runs $(uname -s), and a host must run Linux"
  work="$folder/installing-$$"
  mkdir -p "$work" || fail "it could not make $folder"
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP PIPE TERM
  node=$(command -v node)
  is_usable "$node" || { node="$folder/node"; is_usable "$node" || fetch_node; }
  ln -sf "$node" "$folder/runtime"
}
prepare < /dev/null
`;

const launcher = (command: string) =>
  `folder=\${0%/*}; exec "$folder/runtime" "$folder/shim.cjs" ${command} "$folder" "$@"`;

const UNINSTALL = `
# First, so that nothing starts the shim again.
rm -f "$folder/connect"
if [ -e "$folder/shim.cjs" ]; then
  node="$folder/runtime"
  [ -e "$node" ] || node=node
  error=$("$node" "$folder/shim.cjs" retire "$folder" 2>&1 < /dev/null) || fail "its shim could not clean up: $error"
fi
rm -rf "$folder" || fail "it could not delete $folder"
rmdir "$HOME/.berth-shim" 2> /dev/null
`;

export function script(variables: Record<string, string>, ...parts: string[]): string {
  const assignments = Object.entries(variables).map(([name, value]) => `${name}=${quote(value)}`);
  return [...assignments, PRELUDE, ...parts, "echo berth-done\n"].join("\n");
}

function put(name: string, content: string): string {
  const end = randomUUID();
  return `put ${name} <<'${end}'\n${content}\n${end}`;
}

export function installScript(installId: string, shim: string, settings: ShimSettings, node: NodeSource): string {
  const variables = {
    install_id: installId,
    node_mirror: node.mirror.replace(/\/+$/, ""),
    node_version: node.version,
    node_sha256: node.sha256.join(" "),
  };
  // A here-document that is cut short still counts as one, so the files are written only once all of them have come.
  const files = [
    put("shim.cjs", shim),
    put("settings.json", JSON.stringify(settings)),
    ...["enter", "connect"].map((command) => put(command, launcher(command))),
  ];
  return script(variables, INSTALL, "{", ...files, "}");
}

export const uninstallScript = (installId: string): string => script({ install_id: installId }, UNINSTALL);
