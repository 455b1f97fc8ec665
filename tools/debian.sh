# shellcheck shell=bash
# Installs what the tests need on Debian 12. Other systems are left as they are.
# The caller sets $root, the top of the source tree.

is_debian_12() { grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; }

# Whether leaving something out is a failure.
is_strict() { [[ ${CI-} == true ]] && is_debian_12; }

# .ci/run has two scripts installing at once, and apt would refuse the second.
as_root_in_turn() {
  if ((EUID != 0)); then set -- sudo "$@"; fi
  flock -o "${root:?}/tools/debian.sh" "$@"
}

update_package_lists() {
  [[ ${lists_are_fresh-} ]] || as_root_in_turn apt-get -qq update
  lists_are_fresh=yes
}

install_packages() {
  is_debian_12 || return 0
  local package missing=() output
  for package; do
    dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing ${missing[*]}"
  update_package_lists
  output=$(as_root_in_turn env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" 2>&1) && return
  printf '%s\nCould not install the packages.\n' "$output"
  ! is_strict || exit 1
}

# usage: unpack_program PACKAGE PROGRAM DIRECTORY
# For a package that would start a server if it were installed.
unpack_program() {
  is_debian_12 && ! command -v "$2" >/dev/null || return 0
  echo "Unpacking $2 into $3"
  update_package_lists
  mkdir -p "$3"
  (cd "$3" && apt-get -qq -oAPT::Sandbox::User=root download "$1" &&
    dpkg-deb --fsys-tarfile "$1"_*.deb | tar -x --strip-components=3 "./usr/bin/$2" &&
    rm "$1"_*.deb)
}
