title: A blog
theme: minima
header_pages: [none]
exclude: [own-fonts.scss, write_lab.sh]
