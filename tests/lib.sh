# shellcheck shell=bash
# What the scripts that drive outside programs share. Source it from bash.
#
#   MCP_TEST_TOOLS    where programs and packages are installed (default: target/tools)
#   MCP_TEST_PROFILE  the Cargo profile of the fixtures: release (default) or dev
#
# It sets ROOT, TOOLS and SCRATCH, a directory that is removed on exit. It owns the EXIT trap:
# use `on_exit` for clean-up of your own. Functions that set a variable or start a process must
# not be called inside $(...).

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TARGET=${CARGO_TARGET_DIR:-$ROOT/target}
TOOLS=${MCP_TEST_TOOLS:-$TARGET/tools}
SCRATCH=$(mktemp -d)
mkdir -p "$TOOLS"

fail() {
    echo "error: $*" >&2
    exit 1
}

# need_apt COMMAND PACKAGE...: installs Debian's packages unless COMMAND is on PATH.
need_apt() {
    command -v "$1" >/dev/null && return
    command -v apt-get >/dev/null || fail "install $1 first"
    local root=()
    ((EUID == 0)) || root=(sudo)
    _once_at_a_time "${root[@]}" apt-get update -qq
    _once_at_a_time "${root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${@:2}" >/dev/null
}

# need_conda SPEC...: installs conda-forge's packages, sets CONDA_ENV and puts them on PATH.
need_conda() {
    CONDA_ENV=$TOOLS/conda-$(echo "$*" | _digest)
    _install "$CONDA_ENV" _conda_create "$@"
    PATH=$CONDA_ENV/bin:$PATH
}

# need_node: puts Node 22 or later on PATH.
need_node() {
    node -e 'process.exit(+(parseInt(process.versions.node) < 22))' 2>/dev/null ||
        need_conda nodejs=22
}

# npm_install DIRECTORY: installs what its package-lock.json pins, outside the checkout, sets
# NPM_ENV and puts the packages' programs on PATH. Node looks for packages beside a script, so
# run yours with `node_run`.
npm_install() {
    need_node
    NPM_ENV=$TOOLS/npm-$(_digest <"$1/package-lock.json")
    _install "$NPM_ENV" _npm_ci "$1"
    PATH=$NPM_ENV/node_modules/.bin:$PATH
}

# node_run SCRIPT [ARGUMENT...]: runs SCRIPT with the packages that its directory pins.
node_run() {
    local directory copy
    directory=$(dirname "$1")
    npm_install "$directory"
    copy=$(mktemp -d "$SCRATCH/node.XXXXXX")
    cp -R "$directory/." "$copy"
    ln -sfn "$NPM_ENV/node_modules" "$copy/node_modules"
    node "$copy/$(basename "$1")" "${@:2}"
}

# python_venv REQUIREMENTS: makes a virtual environment, sets VENV and puts it on PATH.
python_venv() {
    python3 -c 'import ensurepip' 2>/dev/null || need_conda python=3.12 pip
    VENV=$TOOLS/venv-$(_digest <"$1")
    _install "$VENV" _venv_create "$1"
    PATH=$VENV/bin:$PATH
}

# build_fixtures [CARGO_ARGUMENT...]: builds the fixture programs and sets BIN to their directory.
# shellcheck disable=SC2120
build_fixtures() {
    local profile=${MCP_TEST_PROFILE:-release}
    cargo build --quiet --manifest-path "$ROOT/Cargo.toml" --profile "$profile" \
        --package mcp-sansio-tests --bins "$@"
    BIN=$TARGET/${profile/#dev/debug}
}

# start NAME COMMAND...: runs COMMAND until the script exits, and sets PID. Its output goes to
# $SCRATCH/NAME.out and $SCRATCH/NAME.err.
start() {
    : >"$SCRATCH/$1.out"
    "${@:2}" >"$SCRATCH/$1.out" 2>"$SCRATCH/$1.err" &
    # shellcheck disable=SC2034
    PID=$!
}

# stop PID: ends a process that `start` started, and returns its exit status.
stop() {
    kill "$1" 2>/dev/null || true
    wait "$1"
}

# start_fixture ARGUMENT...: starts fixture-server on a free port, and sets URL and PID.
start_fixture() {
    local name=fixture-$((++_fixtures))
    start "$name" "$BIN/fixture-server" --listen 127.0.0.1:0 "$@"
    wait_until grep -q /mcp "$SCRATCH/$name.out" ||
        fail "fixture-server $* did not start: $(cat "$SCRATCH/$name.err")"
    # shellcheck disable=SC2034
    URL=$(head -n 1 "$SCRATCH/$name.out")
}

# wait_until COMMAND...: tries COMMAND until it succeeds, and fails after 30 seconds.
wait_until() {
    local deadline=$((SECONDS + 30))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || return 1
        sleep 0.05
    done
}

# listening PORT: succeeds if the loopback port accepts a connection.
listening() {
    (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# free_port: prints a loopback port that nothing listens on.
free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# on_exit COMMAND: runs the shell command when the script exits.
on_exit() {
    _exit_commands+=("$1")
}

# need_suite: puts the official suite's `conformance` on PATH.
need_suite() {
    npm_install "$ROOT/tests/conformance/suite"
}

# server_suite URL [REVISION...]: runs the official suite's server leg (default: both revisions).
# It fails unless every scenario but those of the tasks extension passes without a warning.
server_suite() {
    local url=$1 revisions=("${@:2}") revision results status=0
    ((${#revisions[@]})) || revisions=(2025-11-25 2026-07-28)
    need_suite
    for revision in "${revisions[@]}"; do
        results=$(mktemp -d "$SCRATCH/suite.XXXXXX")
        # Its exit status leaves out the unscored scenarios, so the results are read instead.
        timeout 300 conformance server --url "$url" --requirements "$revision" \
            --output-dir "$results" >"$results.log" 2>&1 || true
        node_run "$ROOT/tests/conformance/suite/score.mjs" "$revision" "$results" || status=1
    done
    return "$status"
}

# client_suite REVISION COUNT GREP_ARGUMENT...: runs fixture-client in the official suite's required
# scenarios that grep selects. It fails unless there are COUNT of them, and all pass. They run one at
# a time, because one of them measures time.
client_suite() {
    local scenario scenarios passed=0
    need_suite
    local requirements=$NPM_ENV/node_modules/@modelcontextprotocol/conformance/requirements/$1.yaml
    mapfile -t scenarios < <(sed -n '/^client:/,/^$/s/^  - //p' "$requirements" | grep "${@:3}")
    for scenario in "${scenarios[@]}"; do
        if client_scenario "$1" "$scenario"; then passed=$((passed + 1)); fi
    done
    echo "official suite, $1: $passed of $2 scenarios"
    ((passed == $2 && passed == ${#scenarios[@]}))
}

# client_scenario REVISION SCENARIO: succeeds if the suite accepts how fixture-client exits, at least
# one check succeeds, and none fails or warns. Call `need_suite` first.
client_scenario() {
    local results=$SCRATCH/$1-${2//\//-}
    timeout 120 conformance client --command "$BIN/fixture-client" --scenario "$2" \
        --spec-version "$1" --force --output-dir "$results" >"$results.log" 2>&1 &&
        grep -rqs --include checks.json '"status": "SUCCESS"' "$results" &&
        ! grep -rqE --include checks.json '"status": "(FAILURE|WARNING)"' "$results" &&
        return
    cat "$results.log"
    return 1
}

_fixtures=0
_exit_commands=()

_clean_up() {
    local command pid
    for command in "${_exit_commands[@]}"; do eval "$command" || true; done
    for pid in $(jobs -p); do stop "$pid" 2>/dev/null || true; done
    rm -rf "$SCRATCH"
}
trap _clean_up EXIT

_digest() {
    cksum | cut -d ' ' -f 1
}

# Scripts may run side by side and share TOOLS.
_once_at_a_time() {
    (flock 9 && "$@" 9>&-) 9>"$TOOLS/apt.lock"
}

# _install DIRECTORY FUNCTION ARGUMENT...: fills DIRECTORY unless an earlier run finished doing so.
_install() {
    (
        flock 9
        [[ -e $1/.installed ]] || { rm -rf "$1" && "$2" "$1" "${@:3}" && touch "$1/.installed"; }
    ) 9>"$1.lock" >&2 || fail "could not install ${*:3}"
}

_conda_create() {
    command -v micromamba >/dev/null || fail "install micromamba, which provides ${*:2}"
    micromamba create --quiet --yes --prefix "$1" --channel conda-forge "${@:2}"
}

_npm_ci() {
    mkdir -p "$1" && cp "$2/package.json" "$2/package-lock.json" "$1" &&
        (cd "$1" && npm ci --silent --no-audit --no-fund --ignore-scripts)
}

_venv_create() {
    python3 -m venv "$1" &&
        "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
}
