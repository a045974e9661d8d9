#!/bin/sh
# Runs vectorAdd on each GPU or MIG device that the pod was given, then nvidia-smi.
# It judges nothing: each command's output and exit status go between markers.
# $1: seconds to keep the devices afterwards.

PATH="$PATH:/cuda-samples:/usr/local/nvidia/bin"
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64"
export CUDA_CACHE_DISABLE=1

limited() {
  command -v timeout >/dev/null 2>&1 || { "$@" 2>&1; return; }
  started=$(date +%s)
  timeout -k 5 60 "$@" 2>&1
  ended_with=$?
  # A command that had to be killed has timed out too. One that was killed sooner was killed by something else.
  [ "$ended_with" -ne 137 ] || [ $(($(date +%s) - started)) -lt 60 ] || ended_with=124
  return "$ended_with"
}

begin() {
  printf '==> gpugate begin %s\n' "$*"
}

end() {
  printf '\n==> gpugate end %s\n' "$1"
}

begin list
list=$(limited nvidia-smi -L)
status=$?
printf '%s' "$list"
end "$status"

uuids() {
  printf '%s\n' "$list" | sed -n "s/.*(UUID: \\($1-[^)]*\\)).*/\\1/p"
}
devices=$(uuids MIG)
[ -n "$devices" ] || devices=$(uuids GPU)

for device in $devices; do
  begin vectoradd "$device"
  (export CUDA_VISIBLE_DEVICES="$device" && limited vectorAdd)
  status=$?
  end "$status"
  # One hang fails the node, and the next device would only hang as well.
  [ "$status" -ne 124 ] || break
done

begin query
limited nvidia-smi -q
end $?

[ "${1:-0}" -eq 0 ] || sleep "$1"
