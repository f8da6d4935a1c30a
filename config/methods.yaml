# The catalogue of methods. Each class declares its own settings and their defaults; docs/methods.md explains them.
# A variant is `like` another method, and changes some of its settings.
method_catalogue:
  corregen: {display_name: CorreGen, estimator: "corregen.methods.corregen:CorreGen", gpu: true}
  # The ablations of CorreGen's Table 3.
  corregen-no-virtual: {display_name: CorreGen w/o virtual sample, like: corregen, settings: {rho: 0}}
  corregen-no-guide: {display_name: CorreGen w/o guide, like: corregen, settings: {guide: false}}
  corregen-no-virtual-no-guide: {display_name: CorreGen w/o either, like: corregen, settings: {rho: 0, guide: false}}

  candy: {display_name: CANDY, estimator: "corregen.methods.candy:CANDY", gpu: true}
  candy-no-mining: {display_name: CANDY w/o mining, like: candy, settings: {mining: false}}
  candy-no-denoising: {display_name: CANDY w/o denoising, like: candy, settings: {denoising: false}}

  divide: {display_name: DIVIDE, estimator: "corregen.methods.divide:DIVIDE", gpu: true}
  divide-own-readout: {display_name: DIVIDE (own read-out), like: divide, settings: {own_readout: true}} # the same training, clustered as its authors do

  infonce: {display_name: InfoNCE, estimator: "corregen.methods.infonce:InfoNCE", gpu: true}
  kmeans: {display_name: k-means, estimator: "corregen.methods.kmeans:KMeans"}
  pair-mixture: {display_name: PairMixture, estimator: "corregen.methods.pair_mixture:PairMixture"}
  corregen-plus: {display_name: CorreGen+, estimator: "corregen.methods.corregen_plus:CorreGenPlus", gpu: true}

  # The baselines of CorreGen's and CANDY's tables.
  bmvc: {display_name: BMVC, estimator: "corregen.methods.bmvc:BMVC"}
  cgcn: {display_name: CGCN, estimator: "corregen.methods.cgcn:CGCN", gpu: true}
  dccae: {display_name: DCCAE, estimator: "corregen.methods.dccae:DCCAE", gpu: true}
  dcp: {display_name: DCP, estimator: "corregen.methods.dcp:DCP", gpu: true}
  gcfagg: {display_name: GCFAgg, estimator: "corregen.methods.gcfagg:GCFAgg", gpu: true}
  mvcln: {display_name: MvCLN, estimator: "corregen.methods.mvcln:MvCLN", gpu: true}
  pvc: {display_name: PVC, estimator: "corregen.methods.pvc:PVC", gpu: true}
  sure: {display_name: SURE, estimator: "corregen.methods.sure:SURE", gpu: true}
  roll: {display_name: ROLL, estimator: "corregen.methods.roll:ROLL", gpu: true}
  roll-corrected: {display_name: ROLL (corrected), like: roll, settings: {corrected: true}}
  roll-clean: {display_name: ROLL (clean length), like: roll, settings: {epochs: 250, warmup: 0.2}} # its authors' length for data known to be clean
