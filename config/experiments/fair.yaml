# Every method under one protocol: the data set's anchor, one noise pattern per seed, one chunk size, and both scorings.
methods: [corregen, candy, divide, infonce, corregen-plus, pair-mixture, kmeans,
  dcp, sure, gcfagg, cgcn, roll, roll-corrected, dccae, bmvc, pvc, mvcln]
seeds: [0, 1, 2, 3, 4]
noise:
  - {mismatch: 0}
  - {mismatch: 0.2}
  - {mismatch: 0.5}
  - {mismatch: 0.8}
  - {mismatch: 0.2, corruption: 0.2}
  - {mismatch: 0.5, corruption: 0.5}
settings:
  sure: {chunk_size: 512}
  roll: {chunk_size: 512}
  pvc: {chunk_size: 512}
  mvcln: {chunk_size: 512}
published: []
table_datasets: [scene15-paper, landuse21-paper, caltech101-paper, food101-paper]
