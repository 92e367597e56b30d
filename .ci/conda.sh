# shellcheck shell=bash
# Sourced by the scripts that need packages from conda-forge. It needs micromamba on the PATH.

# usage: prefix=$(conda_install NAME=VERSION...)
#
# Installs exactly these packages, without their dependencies, under target/conda, and prints the
# prefix. A later call with the same arguments finds them there.
conda_install() {
    local home prefix
    home=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/target/conda
    prefix=$home/$(cksum <<<"$*" | cut -d ' ' -f 1)
    if [[ ! -e $prefix/.complete ]]; then
        rm -rf "$prefix"
        micromamba create --quiet --yes --no-deps --prefix "$prefix" \
            --override-channels --channel conda-forge "$@" >&2 || return
        touch "$prefix/.complete"
    fi
    echo "$prefix"
}
