# shellcheck shell=bash
# Installs SeaweedFS, the S3 server that the storage tests start on loopback. Debian 12 has none, so
# it comes from conda-forge on every machine, and all of a user's checkouts share it.

install_seaweedfs() {
  local conda prefix=$cache/seaweedfs
  if [[ -x $prefix/bin/weed ]]; then return; fi
  if ! conda=$(find_conda); then
    say "There is no micromamba, mamba or conda to install SeaweedFS, so the S3 tests will skip"
    return
  fi
  say "Installing from conda-forge into $prefix: seaweedfs"
  rm -rf "$prefix"
  "$conda" create --yes --prefix "$prefix" --override-channels --channel conda-forge \
    'seaweedfs>=4' >&2 || die "$conda could not install SeaweedFS"
}
