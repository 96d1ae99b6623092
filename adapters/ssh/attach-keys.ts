// The script that adds an attach key to ~/.ssh/authorized_keys, and takes out those that have expired.

import type { Hop } from "../../core/host/ssh.ts";
import { timeouts } from "../../core/limits.ts";
import type { AttachKeyChange } from "../../core/protocol/attach.ts";
import { SECOND } from "../../core/units.ts";
import { script } from "./scripts.ts";

// The user's own keys are in this file, so it is only ever appended to, or replaced whole by a copy that is complete.
// Times are the host's own, since its sshd goes by them.
const EDIT = `
unset TZ
mark="berth-guest-$install_id"
now=$(date +%s)
# A folder is the one lock that every system has, and that holds across a home on NFS.
lock="$HOME/.berth-keys.lock"
tries=0
until mkdir "$lock" 2> /dev/null; do
  [ -d "$lock" ] || [ -w "$HOME" ] || fail "it could not write to $HOME"
  [ -z "$(find "$lock" -mmin +1 2> /dev/null)" ] || rmdir "$lock"
  [ $((tries += 1)) -lt 150 ] || fail "it could not make $lock"
  sleep 0.1
done
trap 'rmdir "$lock"' EXIT
trap 'exit 1' HUP PIPE TERM
file=$(readlink -f "$HOME/.ssh/authorized_keys" 2> /dev/null) || file="$HOME/.ssh/authorized_keys"
is_ours='NF > 1 && $(NF - 1) == mark && (all || $NF < now)'
scan() { awk -v mark="$mark" -v now="$now" -v all="$all" "$1" "$file"; }
if [ -f "$file" ] && [ -n "$(scan "$is_ours")" ]; then
  copy="$file.berth-$$"
  # Counted, since not every awk fails on a full disk.
  { cp -p "$file" "$copy" && scan "!($is_ours)" > "$copy" && [ $(wc -c < "$copy") = $(scan "!($is_ours)" | wc -c) ] &&
    mv "$copy" "$file"; } || { rm -f "$copy"; fail "it could not rewrite $file"; }
  [ -s "$file" ] || { rm "$file"; rmdir "$HOME/.ssh" 2> /dev/null; }
fi
if [ -n "$key" ]; then
  until=$((now + seconds))
  expiry=$(date -d "@$until" +%Y%m%d%H%M%S 2> /dev/null || date -r "$until" +%Y%m%d%H%M%S)
  mkdir -p "$HOME/.ssh" && { [ -z "$(tail -c 1 "$file" 2> /dev/null)" ] || echo >> "$file"; } &&
    printf '%s,expiry-time="%s" %s %s %s\\n' "$options" "$expiry" "$key" "$mark" "$until" >> "$file" ||
    fail "it could not write to $file"
fi
`;

/** On the host the key can run one command. On a jump host it can only reach `next`. */
function optionsFor(installId: string, attemptId: string, next: Hop | undefined): string {
  if (!next) return `restrict,command="exec /bin/sh ~/.berth-shim/${installId}/enter ${attemptId}"`;
  const name = next.hostname.includes(":") ? `[${next.hostname}]` : next.hostname;
  // Listening cannot be turned off by itself, so it is held to a port that only root could open.
  return `restrict,command="false",port-forwarding,permitopen="${name}:${next.port}",permitlisten="localhost:1"`;
}

export function attachKeyScript(
  installId: string,
  { admit, dismissAll }: AttachKeyChange,
  next: Hop | undefined,
): string {
  const variables = {
    install_id: installId,
    all: dismissAll ? "1" : "0",
    seconds: String(timeouts.attachKeyMs / SECOND),
    key: admit?.publicKey ?? "",
    options: admit ? optionsFor(installId, admit.attemptId, next) : "",
  };
  return script(variables, "{", EDIT, "} < /dev/null");
}
