#!/bin/sh
# Add Loss Explorer to this user's applications menu, and have it open .lossx files.
# Run it again after moving the folder.
set -eu
cd "$(dirname "$0")"
data="${XDG_DATA_HOME:-$HOME/.local/share}"
mkdir -p "$data/applications" "$data/mime/packages"
{
    grep -v -e '^Exec=' -e '^Icon=' lossexplorer.desktop
    # Unlike Exec, Path takes spaces and quotes as they are.
    printf 'Path=%s\nExec=env ./lossexplorer --no-console %%f\nIcon=%s/lossexplorer.png\n' "$PWD" "$PWD"
} >"$data/applications/lossexplorer.desktop"
cp lossexplorer.xml "$data/mime/packages/"
echo "Added $data/applications/lossexplorer.desktop"
update-mime-database "$data/mime" && update-desktop-database "$data/applications" ||
    echo "To open .lossx files by a double click, install shared-mime-info and desktop-file-utils."
