// What an instance runs at its first boot. Anything on the instance can read it, so it holds only a public key.
import { quote } from "shlex";
import { cloudTimeouts } from "../limits.ts";
import { MINUTE } from "../units.ts";

export const INSTANCE_USER = "berth";

/** The shim touches this file, in its folder, whenever the control plane calls. */
export const HEARD_FILE = "heard";

/** The second line against a leak, for when there is no control plane left to end the instance. Shutdown terminates. */
const DEAD_MAN = `#!/bin/sh
jobs() { timeout 20 docker ps --quiet --filter label=berth.attempt --filter 'name=^/?berth-' "$@"; }
[ -e /run/berth-busy ] && [ -z "$(jobs)" ] || touch /run/berth-busy
minutes=${cloudTimeouts.deadManMs / MINUTE}
# A job that has exited may have a verdict, a log or outputs that nobody has fetched.
[ -z "$(jobs --all; ls -d /home/${INSTANCE_USER}/.berth-shim/*/attempts/* 2> /dev/null)" ] || minutes=${cloudTimeouts.deadManHoldingMs / MINUTE}
recent=$(find /run/berth-busy /home/${INSTANCE_USER}/.berth-shim/*/${HEARD_FILE} -mmin "-$minutes" 2> /dev/null)
[ -n "$recent" ] || shutdown -h now
`;

const SET_UP = `
set -eu
cat > /usr/local/sbin/berth-dead-man <<'END'
${DEAD_MAN}END
chmod 755 /usr/local/sbin/berth-dead-man
printf '[Service]\\nType=oneshot\\nExecStart=/usr/local/sbin/berth-dead-man\\n' > /etc/systemd/system/berth-dead-man.service
printf '[Timer]\\nOnActiveSec=1\\nOnCalendar=minutely\\n[Install]\\nWantedBy=timers.target\\n' > /etc/systemd/system/berth-dead-man.timer
systemctl daemon-reload
# A start that blocks would wait for cloud-init, which is waiting for this script.
systemctl enable --now --no-block berth-dead-man.timer
systemctl mask --now --no-block ecs.service || true
systemctl enable --now --no-block docker.service

# Last, so that nobody logs in before the rest is done.
useradd --create-home --groups docker --password '*' --shell /bin/sh ${INSTANCE_USER}
# Some images kill a user's processes when a login ends. The shim can escape that only if its user lingers.
loginctl enable-linger ${INSTANCE_USER} || true
keys=/home/${INSTANCE_USER}/.ssh
mkdir -m 700 "$keys"
printf '%s\\n' "$public_key" > "$keys/authorized_keys"
chown -R ${INSTANCE_USER}: "$keys"
`;

export const userData = (publicKey: string): string => `#!/bin/sh\npublic_key=${quote(publicKey)}${SET_UP}`;
