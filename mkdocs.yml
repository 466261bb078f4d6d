site_name: rather
site_description: Why this, rather than that? Contrastive explanations for text models.
site_dir: out/site
use_directory_urls: false  # so that the pages open from disk
exclude_docs: hooks/
hooks:
  - docs/hooks/layout.py
  - docs/hooks/api.py
extra_css: [docs/site.css]
watch: [README.md, CHANGELOG.md]

theme:
  name: material
  font: false  # the site loads nothing from the network
  features: [content.code.copy, navigation.sections, navigation.footer]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: white, accent: blue}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black, accent: blue}

markdown_extensions:
  - attr_list
  - pymdownx.highlight:
      # The pages' commands have no prompt, and the lexer of sessions would take them for output.
      extend_pygments_lang: [{name: console, lang: bash}]
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start: README.md
  - One decision:
      - Explaining: docs/explaining.md
      - Reading an explanation: docs/reading.md
      - The explorer: docs/explorer.md
  - What you bring:
      - A benchmark's log: docs/benchmarks.md
      - Two versions: docs/diff.md
      - An agent's trace: docs/tools.md
      - Labelled rows: docs/errors.md
      - Any rows: docs/runs.md
      - Documents: docs/retrieval.md
      - A server: docs/served.md
  - Studying a model:
      - Foils, concepts and edits: docs/concepts.md
      - Foil clusters: docs/clusters.md
      - Testing the methods: docs/evaluation.md
      - A study with people: docs/study.md
  - Reference:
      - Definitions and options: docs/reference.md
      - Python API: docs/api.md
      - File formats: docs/data.md
      - Compatibility: docs/compatibility.md
      - Changelog: CHANGELOG.md
  - Measurements:
      - Methods: docs/methods.md
      - Accuracy: docs/accuracy.md
      - Speed: docs/speed.md
      - The two papers: docs/reproducing.md
      - Jacovi et al.: docs/jacovi.md
      - Yin and Neubig: docs/yin-neubig.md
  - Contributing:
      - Architecture: docs/architecture.md
