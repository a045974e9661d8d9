#!/usr/bin/env bash
# Puts the pinned programs that tests and the demo need into .tools/bin. Needs no root, and writes nowhere else.
set -euo pipefail

readonly KUBERNETES=${KUBERNETES_VERSION:-1.34.3}
readonly PACKAGES=(
  "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES"
  etcd=3.4.16 kubernetes-helm=4.2.0 shellcheck=0.11.0 cargo-deny=0.19.0
)
readonly MICROMAMBA_RELEASE=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
[[ $(cat "$tools/installed" 2>/dev/null) != "${PACKAGES[*]}" ]] || exit 0

fail() {
  echo "error: $*" >&2
  exit 1
}

download_micromamba() {
  local platform expected actual
  case $(uname -sm) in
    "Linux x86_64") platform=linux-64 ;;
    "Linux aarch64") platform=linux-aarch64 ;;
    *) fail "the lab needs Linux on x86_64 or aarch64, not $(uname -sm)" ;;
  esac
  local url=$MICROMAMBA_RELEASE/micromamba-$platform file=$tools/micromamba
  curl --fail --silent --show-error --location --output "$file.part" "$url" ||
    fail "cannot download $url; install micromamba and try again"
  expected=$(curl --fail --silent --show-error --location "$url.sha256") || fail "cannot download $url.sha256"
  actual=$(sha256sum "$file.part")
  [[ ${actual%% *} == "${expected%% *}" ]] || fail "$url does not match its checksum"
  chmod +x "$file.part"
  mv "$file.part" "$file"
}

mkdir -p "$tools"
if ! micromamba=$(command -v micromamba); then
  micromamba=$tools/micromamba
  [[ -x $micromamba ]] || download_micromamba
fi

echo "Installing ${PACKAGES[*]} into .tools" >&2
rm -rf "$tools/env" "$tools/installed"
# A home of its own keeps micromamba from noting the environment in the user's.
HOME=$tools XDG_CACHE_HOME=$tools/.cache "$micromamba" create --quiet --yes --root-prefix "$tools/mamba" \
  --prefix "$tools/env" --override-channels --channel conda-forge "${PACKAGES[@]}"
ln -sfn env/bin "$tools/bin"
echo "${PACKAGES[*]}" >"$tools/installed"
