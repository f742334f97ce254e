site_name: Mercer
site_description: Kernel methods without the n × n wall
site_dir: target/site
strict: true
# The pages then also open as files, with no server.
use_directory_urls: false

hooks:
  - scripts/site/pages.py

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - def_list
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: null
            extensions: [griffe_sphinx, scripts/site/docstrings.py]
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            members_order: alphabetical
            merge_init_into_class: true
            overloads_only: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

# The hook adds the pages from outside docs/, and fills in the gallery and the reference.
nav:
  - Home: index.md
  - Getting started:
      - getting-started.md
      - installing.md
      - tour.md
      - choosing.md
      - migrating.md
  - Guide:
      - automatic.md
      - python.md
      - command-line.md
      - tables.md
      - file-formats.md
      - tuning.md
      - decisions.md
      - gaussian-processes.md
      - images.md
      - density.md
      - explaining.md
      - plots.md
      - scaling.md
      - gpu.md
      - serving.md
  - Gallery:
      - gallery.md
  - Reference: []
  - About:
      - performance.md
      - limits.md
      - compatibility.md
      - model-file.md
      - architecture.md
      - CONTRIBUTING.md
      - fuzz/README.md
