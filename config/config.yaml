# The defaults, which suit a laptop. Edit them here, pass another file with --configfile, or set one with --config.
# Data sets, extractors and methods have catalogues of their own, which the keys at the end add to or change.

# The grid: every method runs at every noise level with every seed.
methods: [corregen, kmeans]
seeds: [0]
noise:
  - {mismatch: 0, corruption: 0} # also `missing`, and `kind`: random, within_class, between_classes or nearest
# Every combination of a sweep's values is one more method of the grid.
sweeps: [] # such as [{method: corregen, settings: {rho: [0.1, 0.2, 0.3]}}]
# The share of the rows that no training sees and no noise touches. Every run is scored on them too.
holdout: 0
# Add your own as module:function. Changing the list trains nothing again.
metrics: [acc, nmi, ari, car, auroc, recall]

# Any of targets, corruption, missing, sweeps, curves, confidence and tsne; docs/experiments.md shows them.
figures: []
# The papers' tables whose scores are shown beside the measured ones.
published: [corregen-table1, corregen-table2, candy-poster]
# The data sets that results/_all/<experiment>/ joins.
table_datasets: []
# The method that significance.csv tests the others against; null means the first of `methods`.
compare_to: null

# clusters.csv, suspect_pairs.csv and the report come from this method, on the data as given, with the first seed.
# `none` skips that run.
final_method: corregen-plus
# A pair is flagged when its trust is below this. Changing it fits nothing again.
threshold: 0.5
# Flag this share of the pairs instead, the lowest-ranked, whatever their trust. It fits nothing again either.
flag_worst: null

# The length of every method's training; null keeps each one's own (200 in the papers).
epochs: null

# Changes to a method's settings on every data set, such as `corregen: {rho: 0.1}`.
settings: {}

# Looked in before anything is downloaded, and never written to; null means $CORREGEN_DATA, or else ./data.
data_dir: null
# Downloads, features and runs. Several working folders can share one.
cache_dir: cache

device: auto # auto, cpu or cuda
precision: auto # auto (the faster one on this machine), float32, bfloat16 or, for extraction on a CPU, int8
threads: 4 # CPU threads for each extraction or training, at most the machine's
trainings_per_job: auto # how many share a GPU; auto is what its memory allows, up to `threads`, and 1 on a CPU
partitions: null # for Slurm, such as {cpu: main, gpu: a100}

datasets:
  # scene15: {views: [dinov2, gist]}
  # mine: {path: crawl/pairs.csv, views: [vit, bert], clusters: 20}

extractors:
  # convnext: {family: timm, model: convnext_tiny.fb_in22k}

checks:
  # tiny: {min_side: 128}
  # shouting: {check: "mychecks:Shouting"}

method_catalogue:
  # corregen-sharp: {like: corregen, settings: {sinkhorn_reg: 0.01}}
