# shellcheck shell=bash
# Sourced by the scripts that build a program on forkpool alone, without the dependencies of its tests.

# usage: manifest=$(standalone NAME)
#
# Makes a package of .ci/programs/NAME.rs under target/standalone, and prints the path of its manifest.
standalone() {
    local root package
    root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
    package=$root/target/standalone/$1
    mkdir -p "$package"
    cp "$root/Cargo.lock" "$package"
    cat >"$package/Cargo.toml" <<TOML
[package]
name = "$1"
edition = "2024"

[workspace]

[[bin]]
name = "$1"
path = "$root/.ci/programs/$1.rs"

[dependencies]
forkpool = { path = "$root" }
TOML
    echo "$package/Cargo.toml"
}
