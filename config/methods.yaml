# The catalogue of methods, with every setting at its default; docs/methods.md explains them.
# The workflow uses these values; a test keeps them equal to the estimators' own defaults.
# A variant is `like` another method, and changes some of its settings.
method_catalogue:
  corregen:
    estimator: corregen.methods.corregen:CorreGen
    gpu: true
    settings:
      <<: &contrastive
        epochs: 200
        batch_size: 512
        learning_rate: 5.0e-4 # per 256 rows of a batch
        ramp: 0.1 # the share of the run over which the rate rises
        warmup: 0.1 # the share of the run in which every target is the identity
        temperature: 0.5
        momentum: 0.98
        widths: [1024, 1024, 1024, 128]
        dropout: 0.2
        chunk_size: 512 # the read-out re-pairs rows within random chunks of this size
      rho: 0.2
      beta: 0.5
      sinkhorn_reg: 0.03
      sinkhorn_iterations: 50
      guide: true
      guide_start: 0.5
      guide_epsilon: 0.1
      guide_m: 10.0

  # The ablations of CorreGen's Table 3.
  corregen-no-virtual: {like: corregen, settings: {rho: 0}}
  corregen-no-guide: {like: corregen, settings: {guide: false}}
  corregen-no-virtual-no-guide: {like: corregen, settings: {rho: 0, guide: false}}

  candy:
    estimator: corregen.methods.candy:CANDY
    gpu: true
    settings:
      <<: *contrastive
      batch_size: 1024
      bandwidth: 0.07
      identity_weight: 0.2
      singular_cut: 0.2
      mining: true
      denoising: true
  candy-no-mining: {like: candy, settings: {mining: false}}
  candy-no-denoising: {like: candy, settings: {denoising: false}}

  divide:
    estimator: corregen.methods.divide:DIVIDE
    gpu: true
    settings:
      <<: *contrastive
      batch_size: 1024
      warmup: 0.5
      bandwidth: 0.1
      walk_steps: 5
      beta: 0.5
      own_readout: false
  divide-own-readout: {like: divide, settings: {own_readout: true}} # the same training, clustered as its authors do

  infonce:
    estimator: corregen.methods.infonce:InfoNCE
    gpu: true
    settings: *contrastive

  kmeans:
    estimator: corregen.methods.kmeans:KMeans

  pair-mixture:
    estimator: corregen.methods.pair_mixture:PairMixture

  corregen-plus:
    estimator: corregen.methods.corregen_plus:CorreGenPlus
    gpu: true
    settings:
      epochs: 50
      max_steps: 2000 # ends training sooner on large inputs
