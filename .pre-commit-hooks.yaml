# A change to one file can break another, such as a model that a fixture names. So the hook checks the folders in its
# args, and not the changed files.
- id: oipcheck-lint
  name: oipcheck lint
  description: Checks the fixtures, model files and Triton model repositories that args names.
  entry: oipcheck lint
  language: system
  pass_filenames: false
  always_run: true
