site_name: biochord
site_description: Multimodal biometric authentication in Python
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc:
      permalink: true
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            filters: ["!^_"]
nav:
  - index.md
  - Try it:
      - starters.md
      - authenticating.md
  - Evaluate your data:
      - your-data.md
      - files.md
      - evaluation.md
      - paper.md
      - fusion.md
  - Add a sensor:
      - plug-ins.md
      - matchers.md
  - Choose a FAR:
      - far.md
      - troubles.md
      - forgeries.md
  - Deploy:
      - deployment.md
      - server.md
      - login.md
      - continuous.md
      - keys.md
      - encrypted.md
      - security.md
  - Upgrade:
      - upgrading.md
  - Modalities:
      - modalities/eeg.md
      - modalities/ecg.md
      - modalities/keystroke.md
      - modalities/voice.md
      - modalities/gait.md
      - modalities/eog.md
      - modalities/signature.md
  - Reference:
      - benchmarks.md
      - recipes.md
      - architecture.md
      - api.md
