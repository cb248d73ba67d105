site_name: tsfeat
site_description: Time-series classification as one ordinary scikit-learn step
theme: readthedocs
nav:
  - Getting started: index.md
  - Which estimator: choosing.md
  - Input forms: input.md
  - Files and tables: data.md
  - From readings to a timeline: recordings.md
  - Cutting recordings into windows: segment.md
  - ALT: alt.md
  - PRISM: prism.md
  - Regression and other jobs: recipes.md
  - Tuning: tuning.md
  - Explaining: explaining.md
  - Saving and deploying: deploying.md
  - Scaling: scaling.md
  - Moving from other packages: moving.md
  - Benchmarks: benchmarks.md
  - Every call, timed: every-call.md
  - Reproducing the papers: papers.md
  - Limits: limits.md
  - Architecture: architecture.md
  - API reference: api.md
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
            filters: ["!^_"]
            members_order: source
