# The official DCASE scoring tools, which the tests compare against.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.9
  - numpy<1.24
  - pandas<2
  - setuptools<70
  - cython
  - c-compiler
  - pip
  - pip:
      - sed_eval==0.2.1
      - psds_eval==0.5.3
      - sed_scores_eval==0.0.4
