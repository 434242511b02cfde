#!/bin/sh
# numba needs a cache that it can write to, even on a read-only file system. It files kernels by
# CPU model and features, so those from the build are used on a like CPU and compiled anew otherwise.
set -e
mkdir -p "$NUMBA_CACHE_DIR"
cp -R /opt/kernels/. "$NUMBA_CACHE_DIR"
exec gibbslab "$@"
