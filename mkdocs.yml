site_name: tsfeat
site_description: Time-series classification as one ordinary scikit-learn step
theme:
  name: readthedocs
  highlightjs: false  # it loads from the internet; codehilite colours the code when building
markdown_extensions:
  - codehilite: { guess_lang: false, noclasses: true }
extra_css: [style.css]
exclude_docs: images/draw.py
nav:
  - Getting started: index.md
  - Choosing and tuning: choosing.md
  - Jobs:
      - Classify windows: jobs/windows.md
      - Label a long recording: jobs/recording.md
      - Find a rare clinical event: jobs/rare-event.md
      - Monitor machine vibration: jobs/vibration.md
      - Predict a number: jobs/regression.md
      - Ship to a device: jobs/device.md
      - Smaller jobs: recipes.md
      - Explaining: explaining.md
  - Methods:
      - How ALT works: alt.md
      - How PRISM works: prism.md
  - Reference:
      - Input forms: input.md
      - Files and tables: data.md
      - Cutting recordings into windows: segment.md
      - Long recordings: recordings.md
      - Saving and deploying: deploying.md
      - Large data: scaling.md
      - Limits: limits.md
      - Moving from other packages: moving.md
      - API reference: api.md
      - Architecture: architecture.md
  - Measurements:
      - Benchmarks: benchmarks.md
      - Every call: every-call.md
      - Reproducing the papers: papers.md
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false }
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            filters: ["!^_"]
            members_order: source
