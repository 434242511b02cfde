#!/bin/sh
# Writes the lab into lab/, with each figure of the post computed ahead.
set -eu
cd "$(dirname "$0")"
sed -n 's/.*<gibbs-figure[^>]* link="\([^"]*\)".*/--figure=\1/p' index.md |
    tr '\n' '\0' | xargs -0 gibbslab site lab "$@"
