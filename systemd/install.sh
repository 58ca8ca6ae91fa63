#!/bin/sh
# Installs or upgrades the systemd service, and keeps any settings and keys. See docs/headless.md.
#
#   INSTANCE  the robot's name (default: furhat)
#   EXTRAS    such as "local", for the embedded model
#   PYTHON    a Python that every user may run (default: /usr/bin/python3)
#   DESTDIR   put the files under this folder, and leave the running system alone
set -eu
umask 022

source=$(cd "$(dirname "$0")/.." && pwd)
instance=${INSTANCE:-furhat}
python=${PYTHON:-/usr/bin/python3}
root=${DESTDIR:-}
program=$root/opt/robot-controller
folder=$root/etc/robot-controller/$instance

refuse() {
    echo "$1" >&2
    exit 2
}

case $instance in
*[!A-Za-z0-9_-]* | -*) refuse "INSTANCE may hold only letters, digits, hyphens and underscores." ;;
esac
[ -n "$root" ] || [ "$(id -u)" = 0 ] || refuse "Run this as root: sudo make install-service"
"$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    refuse "$python is not Python 3.11 or newer with venv. Install python3-venv, or set PYTHON."
# The interpreter itself, not a shim or a virtual environment that leads to it.
python=$("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))')
case $python in
/home/* | /root/*)
    refuse "$python is in a home folder, which the service cannot see. Set PYTHON to the system's."
    ;;
esac

"$python" -m venv "$program"
"$program/bin/python" -m pip install --disable-pip-version-check \
    -c "$source/requirements.txt" "$source${EXTRAS:+[$EXTRAS]}"
install -m 755 "$source/systemd/robot-controller-instance" "$program/bin/"
mkdir -p "$root/usr/local/bin" "$root/etc/systemd/system" "$root/etc/sysusers.d" "$folder"
ln -sf /opt/robot-controller/bin/robot-controller-instance "$root/usr/local/bin/"
install -m 644 "$source/systemd/robot-controller@.service" "$root/etc/systemd/system/"
echo 'u robot-controller - "Furhat robot controller" /var/lib/robot-controller' \
    >"$root/etc/sysusers.d/robot-controller.conf"

install -d -m 700 "$folder/keys"
[ -e "$folder/keys/model" ] || install -m 600 /dev/null "$folder/keys/model"
[ -e "$folder/settings.toml" ] ||
    sed "s/INSTANCE/$instance/g" "$source/config/systemd.toml" >"$folder/settings.toml"

if [ -z "$root" ]; then
    systemd-sysusers robot-controller.conf
    systemctl daemon-reload
fi

cat <<NEXT

Installed. Next:
  sudoedit $folder/settings.toml
  sudoedit $folder/keys/model    # the API key; a local model needs none
  sudo robot-controller-instance $instance doctor
  sudo systemctl enable --now robot-controller@$instance
After an upgrade: sudo systemctl try-restart 'robot-controller@*'
NEXT
