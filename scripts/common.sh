# shellcheck shell=bash
# Sourced by the other scripts: stops at the first error, and moves to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Most tests spend their time waiting.
: "${CMAKE_BUILD_PARALLEL_LEVEL:=$(nproc)}" "${CTEST_PARALLEL_LEVEL:=$((2 * $(nproc)))}"
export CMAKE_BUILD_PARALLEL_LEVEL CTEST_PARALLEL_LEVEL

fail() {
  echo "$0: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# is_installed PATTERN: whether any package that matches is installed.
is_installed() {
  [[ $(dpkg-query --show --showformat ' ${db:Status-Status}' "$1" 2>/dev/null) == *' installed'* ]]
}

# Debian starts a server when it installs one, unless policy-rc.d forbids it.
apt_install_without_services() (
  policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root install --mode 755 /dev/stdin "$policy"
  fi
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >&2
)

# It would also start these at the next boot.
disable_new_services() {
  command -v systemctl >/dev/null || return 0
  local package
  for package in "$@"; do
    case $package in
      prometheus | postgresql-common) as_root systemctl disable "${package%-common}" >&2 || true ;;
    esac
  done
}

# Installs what is missing from the named lists of scripts/packages.txt.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian: install the equivalents of scripts/packages.txt yourself." >&2
    return
  fi
  local list package missing=()
  for list in "$@"; do
    while read -r package; do
      is_installed "$package" || missing+=("$package")
    done < <(awk -v list="$list" '$1 == list { for (i = 2; i <= NF; ++i) print $i }' scripts/packages.txt)
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2 || echo "apt-get update failed; trying the package lists at hand." >&2
  local postgresql
  postgresql=$(apt-cache depends postgresql | sed -n 's/^ *Depends: postgresql-//p') || true
  apt_install_without_services "${missing[@]/#postgresql-\*/postgresql-$postgresql}"
  disable_new_services "${missing[@]}"
}

# build PRESET [OPTION...]
build() {
  # Each release of g++ gives false warnings of its own when it optimises. They must not stop a user's build, so
  # warnings are errors only with the release that CI builds with.
  local options=()
  [[ $("${CXX:-c++}" -dumpversion) == 12 ]] || options=(-DSTARSINK_WERROR=OFF)
  cmake --preset "$1" "${options[@]}" --log-level WARNING >/dev/null
  cmake --build --preset "$@"
}
