# Publishes the lab on GitHub Pages. docs/site.md tells how to use this in a repository of your own.
name: Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

env:
  # Where pip finds Gibbs Lab, which is not on PyPI. In another repository, name a wheel that you
  # have committed, or write git+https://github.com/OWNER/REPOSITORY@COMMIT.
  GIBBSLAB: .

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - uses: actions/setup-node@v7
        with:
          node-version: "26"
      - name: Install Gibbs Lab
        run: |
          case "$GIBBSLAB" in
            *://*) pip install "gibbslab[site] @ $GIBBSLAB" ;;
            *) pip install "${GIBBSLAB}[site]" ;;
          esac
      # A blog's own build goes here. jekyll-build-pages runs in a container, and leaves _site to root.
      - name: Make _site writable
        run: if [ -d _site ]; then sudo chown -R "$(id -u):$(id -g)" _site; fi
      - name: Write the site
        run: gibbslab site _site # add --lesson, --figure and --model here
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _site

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
