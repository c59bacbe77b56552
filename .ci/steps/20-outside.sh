#!/usr/bin/env bash
# The tests that need outside programs. Arguments are passed on, to pick some of them.
set -euo pipefail
source .ci/lib.sh

need_apt bubblewrap haproxy iproute2 pebble socat sudo systemd zbar-tools

need_agents
need_other_agents
need_first_release

if [[ ! -x $cache/ntfy/bin/ntfy ]]; then
    micromamba create --quiet --yes --prefix "$cache/ntfy" --channel conda-forge ntfy=2.21.0
fi
ln -sf ../ntfy/bin/ntfy "$cache/bin/ntfy"

export PATH=$cache/bin:$PATH
cargo test --locked --workspace --lib --tests --no-run
on_loopback cargo test --frozen --workspace --lib --tests -- --ignored "$@"
