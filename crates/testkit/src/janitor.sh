# shellcheck shell=sh
# Waits for its input to close, which happens however the test program ends. Then it stops the
# servers that have a pid file in the folder $1, and removes the folder.

read -r _

# The later patterns find the children of a `tidegate up` that was killed.
for file in "$1"/*.pid "$1"/*/redis/redis.pid "$1"/*/postgres/postmaster.pid; do
  read -r pid <"$file" || continue
  kill -INT "$pid" && kill -TERM "$pid" && kill -CONT "$pid"
  tenths=0
  while [ -f "$file" ] && kill -0 "$pid"; do
    tenths=$((tenths + 1))
    [ "$tenths" -lt 100 ] || { kill -KILL "$pid"; break; }
    sleep 0.1
  done
done
rm -rf "$1"
