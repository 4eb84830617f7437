# shellcheck shell=bash
# Source it after tests/lib.sh.

# cross_cargo ARGUMENT...: runs cargo so that it can use -Zbuild-std. That builds the standard
# library from its source, so rustup need not have the target.
cross_cargo() {
    local library=lib/rustlib/src/rust/library environment=(RUSTC_BOOTSTRAP=1) path=$PATH
    if [[ ! -d $(rustc --print sysroot)/$library ]]; then
        need_conda "rust-src=$(rustc --version | cut -d ' ' -f 2)"
        # That package may bring a compiler of its own, which must not come first.
        PATH=$path
        # Cargo has no other way to be told where the source is.
        environment+=("__CARGO_TESTS_ONLY_SRC_ROOT=$CONDA_ENV/$library")
    fi
    # RUSTFLAGS would replace the flags in the package's own configuration.
    env -u RUSTFLAGS "${environment[@]}" CARGO_TARGET_DIR="$TARGET/cross" cargo "$@"
}

# cross_build DIRECTORY TRIPLE [CARGO_ARGUMENT...]: builds a no_std package for another target, and
# sets OUT to the directory of the result.
cross_build() {
    (cd "$1" && cross_cargo build --quiet --release -Zbuild-std=core,alloc --target "$2" "${@:3}")
    # shellcheck disable=SC2034
    OUT=$TARGET/cross/$2/release
}
