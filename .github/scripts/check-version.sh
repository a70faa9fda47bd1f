#!/usr/bin/env bash
# Usage: check-version.sh TAG. Fails unless everything that carries a version has the tag's.
set -euo pipefail
cd "$(dirname "$0")/../.."
version=${1#v}

status=0
expect() {
  grep --quiet --fixed-strings --line-regexp "$2" "$1" && return
  echo "The tag is v$version, and $1 lacks the line: $2" >&2
  status=1
}
expect package.json "  \"version\": \"$version\","
expect package-lock.json "  \"version\": \"$version\","
expect apiservice/chart/Chart.yaml "version: $version"
expect apiservice/chart/Chart.yaml "appVersion: $version"
expect apiservice/kustomization.yaml "    newTag: $version"
expect Dockerfile "      org.opencontainers.image.version=\"$version\" \\"
exit $status
