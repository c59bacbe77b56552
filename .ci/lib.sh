# shellcheck shell=bash
# Shared by the steps, which run from the root of the repository.

cache=${SAYSO_CI_CACHE:-$PWD/target/ci}
mkdir -p "$cache/bin"
export CARGO_INCREMENTAL=${CARGO_INCREMENTAL:-0}

# Installs the Debian packages that are missing.
need_apt() {
    if ! dpkg -s "$@" >/dev/null 2>&1; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
    fi
}

# Installs what .ci/$1/package.json pins, and puts its programs on PATH.
need_npm() {
    if ! cmp -s ".ci/$1/package.json" "$cache/$1/installed.json"; then
        mkdir -p "$cache/$1"
        cp ".ci/$1/package.json" "$cache/$1/"
        npm install --prefix "$cache/$1" --no-audit --no-fund --loglevel error
        cp ".ci/$1/package.json" "$cache/$1/installed.json"
    fi
    export PATH=$cache/$1/node_modules/.bin:$PATH
}

# Claude Code, Codex, Gemini CLI and the MCP servers.
need_agents() {
    need_npm npm
    export NODE_PATH=$cache/npm/node_modules
}

# The other agents, and the Node.js that some of them need.
need_other_agents() {
    if [[ ! -x $cache/node22/bin/node ]]; then
        micromamba create --quiet --yes --prefix "$cache/node22" --channel conda-forge nodejs=22
    fi
    export PATH=$cache/node22/bin:$PATH
    need_npm npm-node22
}

# Builds the first release from the history, as sayso-v1 in the cache's bin.
need_first_release() {
    if [[ ! -x $cache/bin/sayso-v1 ]]; then
        mkdir -p "$cache/v1"
        git archive 85495d8 | tar -x -C "$cache/v1"
        cargo build --locked --manifest-path "$cache/v1/Cargo.toml" --target-dir "$cache/v1/target" --package sayso
        cp "$cache/v1/target/debug/sayso" "$cache/bin/sayso-v1"
    fi
}

# Runs a command in a network with nothing on it but loopback. It needs iproute2.
on_loopback() {
    unshare --net sh -c 'ip link set lo up && exec "$@"' - "$@"
}
