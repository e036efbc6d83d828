#!/usr/bin/env bash
# Makes an archive of the program for this kind of machine, and prints its path.
# Usage, through make: scripts/package.sh PROGRAM PAGE
set -euo pipefail

name=$("$1" --version | tr ' ' -)-$(rustc --print host-tuple)
folder=target/package/$name
rm -rf "$folder"
mkdir -p "$folder/models"
cp -R "$1" "$2" README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs "$folder"
cp models/LICENSE.md "$folder/models"
tar -czf "$folder.tar.gz" -C target/package "$name"
rm -rf "$folder"
echo "$folder.tar.gz"
