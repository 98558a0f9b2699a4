# For machines without apt:  conda env create -f environment.yml && conda activate stepcast
name: stepcast
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - ccache
  - mold
  - libboost-devel
  - eigen
  - ceres-solver
  - icu
  - fmt
  - nlohmann_json
  - libprotobuf
  - tbb-devel
  - mimalloc
  - coin-or-cbc
  - pkg-config
  - yaml-cpp
  - tomlplusplus
  - gnuplot
  - openmpi
  # conda-forge has no Chromium. The one browser test skips unless it is on the PATH.
  - benchmark
  - gmock
  - gtest
  - rapidcheck
  - clangxx=22
  - compiler-rt=22
  - llvm-tools=22
  - clang-format=22
  - clang-tools=22
  - shellcheck
  - flake8
  - mypy
