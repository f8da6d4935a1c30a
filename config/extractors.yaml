# The catalogue of extractors. Add or change entries under `extractors:` in your own config.
# An entry with a `family` stands alone; one without changes the entry of that name, as in `bert: {revision: 86b5e09}`.
extractors:
  # Google's checkpoint has no trained pooler, so the vector is the CLS token.
  vit: {family: transformers-image, model: google/vit-base-patch16-224, pooling: cls}
  dinov2: {family: transformers-image, model: facebook/dinov2-small, pooling: cls}
  siglip: {family: transformers-image, model: google/siglip-base-patch16-224, pooling: pooler}
  # `--fast` takes a view's -fast entry where it has one.
  siglip-fast: {family: transformers-image, model: google/siglip-base-patch16-224, pooling: pooler, image_size: 176}
  siglip2: {family: transformers-image, model: google/siglip2-base-patch16-224, pooling: pooler}
  siglip2-fast: {family: transformers-image, model: google/siglip2-base-patch16-224, pooling: pooler, image_size: 176}
  resnet50: {family: timm, model: resnet50.a1_in1k}
  vgg19: {family: timm, model: vgg19.tv_in1k}
  alexnet: {family: alexnet}

  bert: {family: transformers-text, model: google-bert/bert-base-uncased, pooling: mean}
  minilm: {family: transformers-text, model: sentence-transformers/all-MiniLM-L6-v2, pooling: mean, max_tokens: 256}
  # SigLIP pools its last position, so it needs the full padding that it was trained with.
  siglip-text:
    family: transformers-text
    model: google/siglip-base-patch16-224
    pooling: pooler
    max_tokens: 64
    padding: max_length
    windows: true
    by_sentence: true
  siglip2-text:
    {family: transformers-text, model: google/siglip2-base-patch16-224, max_tokens: 64, windows: true, by_sentence: true}
  tfidf: {family: tfidf, max_words: 2000}

  phog: {family: phog, bins: 8, levels: 3}
  gist: {family: gist, orientations: [8, 8, 8, 8], grid: 4, size: 256}
  lbp: {family: lbp, grid: 4}
  # The small descriptors in the papers' Scene15 and LandUse21 files.
  phog-40: {family: phog, bins: 8, levels: 1}
  gist-20: {family: gist, orientations: [8, 8, 4], grid: 1, size: 256}
  lbp-59: {family: lbp, grid: 1}
