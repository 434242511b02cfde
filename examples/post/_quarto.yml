project:
  type: website
  render: [index.md]
  resources: [lab/]

website:
  title: A blog

format:
  html:
    theme:
      light: [cosmo, own-fonts.scss]
      dark: [darkly, own-fonts.scss]
