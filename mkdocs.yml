site_name: analogbss
site_description: A simulator for analog circuits that learn
use_directory_urls: false  # So that the site can be read from local files.
exclude_docs: hooks/

nav:
  - Home: index.md
  - Tutorial:
      - Your first circuit: tutorial.md
      - From the equation to a parts list: walkthrough.md
  - Guides:
      - Build a board:
          - Choose parts and scales: hardware.md
          - Cover level, temperature and supply: conditions.md
          - Estimate the yield: yield.md
          - Find which errors cost most: budget.md
          - Find the cheapest design: optimize.md
          - Use makers' SPICE models: models.md
          - Export to KiCad: board.md
          - Design for two microphones: two-microphones.md
      - Go digital:
          - Choose a step and word length: discrete.md
          - Generate C and Verilog: fpga.md
      - Work with recordings:
          - Read a recording: recordings.md
          - Unmix a recording: separate.md
          - Fit a model to a circuit: multi-feedback.md
      - Study a rule:
          - Write your own network: own-network.md
          - Regenerate the figures: figures.md
          - Draw diagrams and reports: drawings.md
  - Explanations:
      - The learning rules: equations.md
      - The engines and the verdict: engines.md
      - The averaged engine: averaged.md
      - The transistor level: transistor.md
      - Other networks:
          - Hybrid separation: hybrid.md
          - Stochastic pooling: pooling.md
          - Hopfield networks: hopfield.md
          - Layered networks: layered.md
      - Performance: performance.md
      - Architecture: architecture.md
  - Reference:
      - Glossary: glossary.md
      - The design file: design-file.md
      - Keys: keys.md
      - Commands: commands.md
      - Files, exit status and JSON: reference.md
      - Python API: api.md

theme:
  name: material
  font: false  # The site fetches nothing from other hosts.
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [style.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

hooks:
  - docs/hooks/api.py
  - docs/hooks/commands.py
  - docs/hooks/keys.py
  - docs/hooks/linked_files.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            separate_signature: true
            show_signature_annotations: true
            signature_crossrefs: true
            line_length: 100
            show_source: false
            show_bases: false
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
            show_attribute_values: false
            docstring_section_style: list
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
