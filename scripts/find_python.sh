#!/bin/sh
# Prints the path of the interpreter that make uses, or nothing if there is none.
#
# With a sourced ROS 2, it is the interpreter that imports the distribution's rclpy. Otherwise it is
# the version in .python-version, then the newest older one, since each has rclpy wheels, and last
# python3. Each candidate is run, because a pyenv shim exists even where its version is not selected.

preferred_version=$(cat "$(dirname "$0")/../.python-version")
candidates=""
for minor_version in $(seq "${preferred_version#3.}" -1 10); do
    candidates="$candidates python3.$minor_version"
done

if [ -n "${ROS_DISTRO:-}" ]; then
    candidates="/usr/bin/python3 python3 $candidates"
    check="import rclpy.node"
else
    candidates="$candidates python3"
    check="assert sys.version_info >= (3, 10)"
fi

for candidate in $candidates; do
    "$candidate" -c "import sys; $check; print(sys.executable)" 2>/dev/null && break
done
