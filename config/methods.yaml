# The catalogue of methods. Each class declares its own settings and their defaults; docs/methods.md explains them.
# A variant is `like` another method, and changes some of its settings.
method_catalogue:
  corregen: {estimator: "corregen.methods.corregen:CorreGen", gpu: true}
  # The ablations of CorreGen's Table 3.
  corregen-no-virtual: {like: corregen, settings: {rho: 0}}
  corregen-no-guide: {like: corregen, settings: {guide: false}}
  corregen-no-virtual-no-guide: {like: corregen, settings: {rho: 0, guide: false}}

  candy: {estimator: "corregen.methods.candy:CANDY", gpu: true}
  candy-no-mining: {like: candy, settings: {mining: false}}
  candy-no-denoising: {like: candy, settings: {denoising: false}}

  divide: {estimator: "corregen.methods.divide:DIVIDE", gpu: true}
  divide-own-readout: {like: divide, settings: {own_readout: true}} # the same training, clustered as its authors do

  infonce: {estimator: "corregen.methods.infonce:InfoNCE", gpu: true}
  kmeans: {estimator: "corregen.methods.kmeans:KMeans"}
  pair-mixture: {estimator: "corregen.methods.pair_mixture:PairMixture"}
  corregen-plus: {estimator: "corregen.methods.corregen_plus:CorreGenPlus", gpu: true}

  # The baselines of CorreGen's and CANDY's tables.
  bmvc: {estimator: "corregen.methods.bmvc:BMVC"}
  cgcn: {estimator: "corregen.methods.cgcn:CGCN", gpu: true}
  dccae: {estimator: "corregen.methods.dccae:DCCAE", gpu: true}
  dcp: {estimator: "corregen.methods.dcp:DCP", gpu: true}
  gcfagg: {estimator: "corregen.methods.gcfagg:GCFAgg", gpu: true}
  mvcln: {estimator: "corregen.methods.mvcln:MvCLN", gpu: true}
  pvc: {estimator: "corregen.methods.pvc:PVC", gpu: true}
  sure: {estimator: "corregen.methods.sure:SURE", gpu: true}
  roll: {estimator: "corregen.methods.roll:ROLL", gpu: true}
  roll-corrected: {like: roll, settings: {corrected: true}}
  roll-clean: {like: roll, settings: {epochs: 250, warmup: 0.2}} # its authors' length for data known to be clean
