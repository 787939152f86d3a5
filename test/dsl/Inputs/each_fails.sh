#!/bin/bash
# Usage: each_fails.sh FILE FOLDER
#
# Splits FILE into FOLDER, checks each part that is not in a subfolder, and prints what tbc says.
# Parts can import "Inputs/prelude.tb".
# Each must fail with status 1 and one error. Words after `# OPTIONS:` in a part go to tbc.
set -euo pipefail

rm -rf "$2"
split-file "$1" "$2"
cp -r "$(dirname "$0")" "$2"
cd "$2"
sed -n 's|^#--- \([^/]*\)$|\1|p' "$1" | while read -r part; do
  read -ra options <<<"$(sed -n 's/^# OPTIONS://p' "$part")"
  status=0
  tbc check "$part" "${options[@]}" >log 2>&1 || status=$?
  cat log
  if [[ $status != 1 || $(grep -c 'error:' log) != 1 ]]; then
    echo "$part: expected status 1 and one error, but the status is $status" >&2
    exit 1
  fi
done
