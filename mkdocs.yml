site_name: headstart
site_description: Few-shot transfer learning on tables
strict: true
use_directory_urls: false  # so that site/index.html opens without a server

nav:
  - Home: index.md
  - Guides:
      - ratings.md
      - rare-outcome.md
      - sales.md
      - choices.md
      - counts-and-times.md
      - groups.md
      - report.md
      - calendars.md
      - live.md
      - cluster.md
      - command-line.md
  - Background:
      - how-it-works.md
      - stages.md
      - mathematics.md
      - other-methods.md
      - benchmarks.md
      - reproducing.md
      - simulated-data.md
  - Details:
      - input.md
      - files.md
      - numbers.md
      - time.md
      - explaining.md
      - evaluation.md
      - model-file.md
  - Reference:
      - Overview: reference/index.md
      - reference/transfer.md
      - reference/papers.md
      - reference/baselines.md
      - reference/saving.md
      - reference/evaluation.md
      - reference/tables.md
      - reference/meetings.md
      - reference/cluster.md
      - reference/datasets.md
      - reference/errors.md
      - reference/commands.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the site loads nothing from other hosts
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.top
    - toc.follow
  palette:
    primary: blue grey
    accent: blue

extra:
  polyfills:
    - iframe-worker.js

extra_css:
  - site.css

hooks:
  - tools/commands.py
  - tools/home_page.py

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      separator: '[\s\-,:;=\[\]()"`/]+|\.(?!\d)'  # so that hs.evaluate(X) is found by evaluate
  - offline  # so that search works without a server too
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions:
              - tools/docstrings.py
            filters: ["!^_"]
            group_by_category: false
            heading_level: 2
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true

watch:
  - README.md
  - src
