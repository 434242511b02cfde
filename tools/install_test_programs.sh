#!/bin/sh
# The tests drive a real Chromium, Firefox and nginx. Install whichever is missing.
set -eu
python=$1

has() { command -v "$1" >/dev/null 2>&1; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
apt_install() {
    has apt-get && as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

if ! has "${GIBBSLAB_BROWSER:-chromium}" && ! has chromium-browser && ! has google-chrome; then
    # Ubuntu's package is only a pointer to a snap, so there Playwright fetches its own build.
    { grep -qs '^ID=debian' /etc/os-release && apt_install chromium; } ||
        "$python" -m playwright install --with-deps chromium
fi

# The same engine without the browser's windows runs the tests sooner.
if grep -qs '^ID=debian' /etc/os-release && ! has chromium-headless-shell; then
    apt_install chromium-headless-shell
fi

has nginx || [ -x /usr/sbin/nginx ] || apt_install nginx-light || { has brew && brew install nginx; }

# Debian has no geckodriver, so it comes from conda-forge. Without it, one test is skipped.
gecko=$("$python" -c 'import sys; print(sys.prefix)')/geckodriver
if has micromamba && ! has geckodriver && [ ! -d "$gecko" ]; then
    if has firefox || apt_install firefox-esr; then
        micromamba create --yes --quiet --prefix "$gecko" --channel conda-forge geckodriver=0.37.1
    fi
fi
