#!/usr/bin/env bash
# Usage: package-chart.sh REPOSITORY FOLDER. Writes plimsoll-chart-VERSION.tgz, whose default image is REPOSITORY.
set -euo pipefail
root=$(dirname "$0")/../..
version=$(sed -n 's/^version: //p' "$root/apiservice/chart/Chart.yaml")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

cp -r "$root/apiservice/chart" "$work/chart"
cp "$root/LICENSE" "$work/chart"
sed "s|^  repository: plimsoll\$|  repository: $1|" "$root/apiservice/chart/values.yaml" > "$work/chart/values.yaml"
helm package "$work/chart" --destination "$work" > /dev/null
# Helm gives its file the same name as npm does.
mv "$work/plimsoll-$version.tgz" "$2/plimsoll-chart-$version.tgz"
