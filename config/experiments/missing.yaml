# Missing views, with and without mismatch among the rows that are complete.
methods: [corregen-plus, pair-mixture, divide-own-readout, dcp, sure, corregen, kmeans]
seeds: [0, 1, 2]
noise:
  - {missing: 0}
  - {missing: 0.2}
  - {missing: 0.5}
  - {missing: 0.8}
  - {missing: 0, mismatch: 0.5}
  - {missing: 0.2, mismatch: 0.5}
  - {missing: 0.5, mismatch: 0.5}
  - {missing: 0.8, mismatch: 0.5}
figures: [missing]
