# `make demo`: small descriptors and few epochs, so that it ends in a minute or two. Not the papers' settings.
epochs: 10
noise:
  - {mismatch: 0}
  - {mismatch: 0.5}
datasets:
  digits: {views: [phog-40, gist-tiny]}
extractors:
  gist-tiny: {family: gist, orientations: [8, 8], grid: 2, size: 32}
