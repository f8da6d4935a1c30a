# The catalogue of data sets; docs/datasets.md explains the keys. Add or change entries under `datasets:` in your own config.
# `views` lists extractors, or positions in a matrix file, anchor first. `like` takes another entry's method settings.
datasets:
  digits:
    source: digits
    views: [phog, gist]
    epochs: 20

  food101:
    source: food101
    path: upmc-food101
    views: [vit, bert]
    like: food101-paper
    download: {kaggle: gianmarco96/upmcfood101, size: 8.3 GB}
    get: the Kaggle data set gianmarco96/upmcfood101 (8.3 GB), unpacked

  recipes5k:
    source: table
    path: recipes5k/labels.csv
    image_dir: images
    columns: {image: image, text: ingredients, label: class}
    views: [vit, bert]
    like: food101-paper
    get: >-
      Recipes5k's images folder from www.ub.edu/cvub/recipes5k and, to go beside it, labels.csv from
      github.com/dsrestrepo/Foundational-Multimodal-Fusion-Benchmark

  scene15:
    source: folders
    path: scene15
    views: [phog, gist]
    like: scene15-paper
    download:
      urls: [http://www-cvr.ai.uiuc.edu/ponce_grp/data/scene_categories/scene_categories.zip]
      checksum: md5:58828019197b2ad0a7efb472e7a85c2a
    get: the 15-Scene images (figshare article 7007177), unpacked into class folders

  landuse21:
    source: folders
    path: landuse21
    views: [phog, lbp]
    like: landuse21-paper
    download:
      urls:
        - http://weegee.vision.ucmerced.edu/datasets/UCMerced_LandUse.zip
        - https://huggingface.co/datasets/torchgeo/ucmerced/resolve/main/UCMerced_LandUse.zip
      checksum: md5:5b7ec56793786b6dc8a908e8854ac0e4
    get: UCMerced_LandUse.zip (the Hugging Face data set torchgeo/ucmerced), unpacked

  caltech101:
    source: folders
    path: caltech101
    exclude: [BACKGROUND_Google]
    views: [alexnet, vgg19]
    like: caltech101-paper
    download:
      urls: [https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip]
      checksum: md5:3138e1922a9193bfa496528edbbc45d0
    get: 101_ObjectCategories from data.caltech.edu/records/mzrjq-6wc02, unpacked

  scene15-paper:
    display_name: Scene15
    source: matrix
    path: features/Scene_15.mat
    views: [1, 0]
    download:
      urls:
        - https://raw.githubusercontent.com/XLearning-SCU/2026-ICLR-CorreGen/c16f9d37fc7e7d3e82ff34d2b6b118877a953924/dataset/Scene_15.mat
      checksum: sha256:ec33b5e1f53eea04ccacc8b7bdfc6091ed490b04214eb41fd83c05a0a173221f
    get: dataset/Scene_15.mat from github.com/XLearning-SCU/2026-ICLR-CorreGen
    settings:
      dcp: {scaling: none}

  landuse21-paper:
    display_name: LandUse21
    source: matrix
    path: features/LandUse_21.mat
    views: [1, 2]
    download:
      urls:
        - https://raw.githubusercontent.com/XLearning-SCU/2026-ICLR-CorreGen/c16f9d37fc7e7d3e82ff34d2b6b118877a953924/dataset/LandUse_21.mat
      checksum: sha256:6441fc42e84a83729e5a6436f4c1544dcc3fe115558458495b165677a732b67f
    get: dataset/LandUse_21.mat from github.com/XLearning-SCU/2026-ICLR-CorreGen
    settings:
      dcp: {scaling: none, widths: [1024, 1024, 1024, 40]}

  caltech101-paper:
    display_name: Caltech101
    source: matrix
    path: features/2view-caltech101-8677sample.mat
    views: [0, 1]
    get: &from-corregen the file from the Google Drive folder linked at github.com/XLearning-SCU/2026-ICLR-CorreGen
    settings:
      corregen: &caltech101 {batch_size: 1024, warmup: 0.05, ramp: 0.05, temperature: 1.0}
      infonce: *caltech101
      roll: {learning_rate: 1.0e-4}
      sure: {shared_networks: true}

  food101-paper:
    display_name: UPMC Food-101
    source: matrix
    path: features/umpc_food101.mat
    variables: [img_features, txt_features]
    views: [0, 1]
    get: *from-corregen
    settings:
      corregen: &food101 {batch_size: 1024, warmup: 0.25}
      infonce: *food101

  reuters-paper:
    display_name: Reuters
    source: matrix
    path: features/Reuters_dim10.mat
    views: [0, 1]
    get: &from-candy the file from the Google Drive folder linked in the repository of CANDY (Guo et al., NeurIPS 2024)
    settings:
      candy: {widths: [128, 1024, 1024, 64], dropout: 0.5}
      cgcn: {neighbour_scaling: feature-range}
      mvcln: {scaling: feature-range}
      roll: {scaling: feature-range, learning_rate: 1.0e-4}
      sure: {scaling: feature-range}

  nuswide-paper:
    display_name: NUS-WIDE
    source: matrix
    path: features/nuswide_deep_2_view.mat
    variables: [Img, Txt]
    views: [0, 1]
    get: *from-candy
    settings:
      candy: {dropout: 0.4, momentum: 0.9}
      roll: {learning_rate: 1.0e-4}
