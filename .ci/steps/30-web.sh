#!/usr/bin/env bash
# Builds and lints the web app, and runs the copy that the program embeds in real browsers.
# Arguments are passed to Playwright, to pick some of the tests.
set -euo pipefail
source .ci/lib.sh

need_apt chromium clang firefox-esr fonts-inter fonts-jetbrains-mono iproute2 llvm openssl python3
need_agents
rustup --quiet target add wasm32-unknown-unknown

web/build.sh --check
web/build.sh "$cache/web"
cargo clippy --quiet --locked --package sayso-web --target wasm32-unknown-unknown -- -D warnings
npm --prefix web run --silent lint
web/node_modules/.bin/eslint --config web/eslint.config.js daemon/src/agents/plugin
web/node_modules/.bin/prettier --config web/package.json --check daemon/src/agents/plugin/*.ts

cargo build --locked --workspace --lib --bins --examples
on_loopback npm --prefix web test -- "$@"
