# shellcheck shell=bash disable=SC2034,SC2153
# Starts Valkey, replicas of fixture-server and nginx on loopback. Source it after tests/lib.sh.
#
#   MCP_TEST_STORE  the path of another server to use in place of Valkey, such as redis-server

need_conda valkey-server=9.1.0
STORE=${MCP_TEST_STORE:-valkey-server}
STORE_PORT=$(free_port)
RUNTIMES=(tokio smol mio)
PORTS=()
PIDS=()

# store COMMAND...: runs one of Valkey's commands.
store() {
    valkey-cli -e -p "$STORE_PORT" "$@"
}

# start_store: starts it with what was last saved, if anything, and sets STORE_PID.
start_store() {
    start store "$STORE" --bind 127.0.0.1 --port "$STORE_PORT" --dir "$SCRATCH" --save ''
    STORE_PID=$PID
    wait_until store ping >/dev/null || fail "$STORE did not start: $(cat "$SCRATCH/store.out")"
}

# start_replica INDEX: starts it on the port that it had before, if any.
start_replica() {
    PORTS[$1]=${PORTS[$1]:-$(free_port)}
    start "replica-$1" "$BIN/fixture-server" --runtime "${RUNTIMES[$1]}" --threads 2 \
        --listen "127.0.0.1:${PORTS[$1]}" --valkey "redis://127.0.0.1:$STORE_PORT"
    PIDS[$1]=$PID
    wait_until grep -q /mcp "$SCRATCH/replica-$1.out" ||
        fail "replica $1 did not start: $(cat "$SCRATCH/replica-$1.err")"
}

# start_cluster: starts the store and all replicas, and sets URLS to those of the replicas.
start_cluster() {
    start_store
    URLS=()
    for index in "${!RUNTIMES[@]}"; do
        start_replica "$index"
        URLS+=("http://127.0.0.1:${PORTS[index]}/mcp")
    done
}

# start_balancer: starts nginx in front of the replicas, and sets BALANCER to its URL.
start_balancer() {
    local port
    port=$(free_port)
    PATH=$PATH:/usr/sbin
    need_apt nginx nginx-light
    sed -e "s/:8000;/:$port;/; s/:8001 /:${PORTS[0]} /; s/:8002 /:${PORTS[1]} /; s/:8003 /:${PORTS[2]} /" \
        "$ROOT/tests/replicas/nginx.conf" >"$SCRATCH/nginx.conf"
    start nginx nginx -p "$SCRATCH" -c nginx.conf -e stderr -g 'daemon off; master_process off;'
    wait_until listening "$port" || fail "nginx did not start: $(cat "$SCRATCH/nginx.err")"
    BALANCER=http://127.0.0.1:$port/mcp
}
