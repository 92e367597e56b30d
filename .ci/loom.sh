# shellcheck shell=bash
# Sourced by the scripts that run the loom models.

# Builds the models of the crate in the current folder, and prints the path of their binary. The flags
# reach this crate alone, so the dependencies of an earlier `cargo test` serve.
build_models() {
    cargo rustc --package forkpool --lib --profile test --message-format json-render-diagnostics \
        --config profile.test.package.loom.opt-level=3 \
        --config profile.test.package.loom.debug-assertions=false \
        --config profile.test.package.generator.opt-level=3 \
        -- --cfg loom -C opt-level=1 -C debuginfo=0 "$@" |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

# usage: list_models BINARY [FILTER]
list_models() {
    "$1" --list "${2:-}" | sed -n 's/^\(.*models::.*\): test$/\1/p'
}
