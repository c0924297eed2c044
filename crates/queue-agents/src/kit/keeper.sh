# shellcheck shell=sh
# Kills a program and its descendants when its own stdin ends, as it does when the host dies in any way.
# $1 is a variable that all of them inherit.

read -r group
# A second line says that the host has killed the group, whose number may by now be another's.
read -r _ || kill -s KILL -- "-$group"

# Those that have left the group are found on Linux only. One may fork as it is killed, so look again.
for _ in 1 2 3 4 5; do
    marked=$(command -p grep -lsxzF -e "$1" /proc/[0-9]*/environ)
    [ -n "$marked" ] || break
    for file in $marked; do
        folder=${file%/environ}
        kill -s KILL "${folder#/proc/}"
    done
done
