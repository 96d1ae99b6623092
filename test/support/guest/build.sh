#!/usr/bin/env bash
# Builds the guest's kernel, root disk and login key into the given folder. It needs root and apt's Debian mirror.
#
# The guest is a host as Berth's users have them: Debian 13, with systemd, cgroup v2, logind, Docker and cloud-init,
# each with its own default settings. Its user "ops" is in the docker group and has no sudo.
set -euo pipefail

output=${1:?Usage: build.sh FOLDER}
here=$(cd "$(dirname "$0")" && pwd)
node=$(node -p process.execPath)

recipe=$( (node --version && cd "$here" && find build.sh files -type f | sort | xargs cat) | sha256sum)
if [ "$(cat "$output/recipe" 2> /dev/null)" = "$recipe" ]; then exit 0; fi

packages=(
  linux-image-cloud-amd64 tiny-initramfs systemd-sysv iproute2 procps
  dbus dbus-user-session libpam-systemd polkitd openssh-server
  docker.io docker-cli cloud-init libstdc++6
)
# These cost minutes of emulated CPU, and no test depends on them. attach-devices does the little that is needed of udev.
masked=(
  systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket systemd-udev-trigger.service
  systemd-hwdb-update.service systemd-journal-catalog-update.service ldconfig.service getty.target
  user@0.service systemd-networkd.service systemd-networkd-wait-online.service
  apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer
)

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
: "${mirror:?apt knows no Debian mirror. Run apt-get update first.}"

mkdir -p "$output"
rm -f "$output"/{recipe,key,key.pub,root.img}
root=$(mktemp -d "$output/root-XXXXXX")
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

# The kernel has the NVMe and ext4 drivers built in, so it boots with no initrd.
INITRD=No mmdebstrap --quiet --variant=apt --include="${packages[*]}" --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  trixie "$root" "deb $mirror trixie main"

cp -r "$here/files/." "$root"
install "$node" "$root/usr/local/bin/node"
echo guest > "$root/etc/hostname"
echo "127.0.0.1 localhost guest" > "$root/etc/hosts"
truncate --size 0 "$root/etc/resolv.conf"
chroot "$root" systemctl --quiet enable attach-devices.service calm-scheduler.service
chroot "$root" systemctl --quiet mask "${masked[@]}"
# A new machine id would make each boot a first boot, at which systemd enables every unit that it finds.
chroot "$root" systemd-machine-id-setup 2> /dev/null
# The serial console is for the log alone. A login prompt on it would wait for udev.
mkdir -p "$root/etc/systemd/system-generators"
ln -s /dev/null "$root/etc/systemd/system-generators/systemd-getty-generator"

ssh-keygen -q -t ed25519 -N "" -f "$output/key"
chroot "$root" useradd --create-home --groups docker --password "*" ops
for home in /root /home/ops; do install -D --mode 644 "$output/key.pub" "$root$home/.ssh/authorized_keys"; done
chroot "$root" chown -R ops: /home/ops

cp "$root"/boot/vmlinuz-* "$output/kernel"
mkfs.ext4 -q -d "$root" "$output/root.img" 3G > /dev/null
echo "$recipe" > "$output/recipe"
