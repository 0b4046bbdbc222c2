#!/usr/bin/env bash
# Follows the README's install steps outside the checkout, from a git URL and from a release archive.
set -euo pipefail
repo=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# use_as_library SOURCE: a new module that imports ivm runs the README's first example.
use_as_library() (
	mkdir "$1-app" && cd "$1-app"
	awk '/^```go$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$1/README.md" >main.go
	go mod init example.com/app
	go mod edit -replace "github.com/freshet-db/freshet=$1"
	go mod tidy
	test "$(go run . | tail -n 1)" = '[{red 6} {blue 3}]'
)

git clone --quiet "file://$repo" "$work/clone"
make -C "$work/clone" --silent demo >"$work/demo.txt"
test -s "$work/demo.txt"
use_as_library "$work/clone"

make -C "$work/clone" --silent dist VERSION=check BUILDFLAGS= # reuses what is compiled
tar -xzf "$work/clone/dist/freshet-check.tar.gz" -C "$work"
"$work/freshet-check/freshet" demo >"$work/demo.txt"
test -s "$work/demo.txt"
use_as_library "$work/freshet-check"
echo 'both installs work'
