# The catalogue of checks, in the order in which they run. Each class declares its thresholds; docs/junk.md lists them.
# docs/new-checks.md shows how to change a threshold, and how to add a check.
checks:
  # The fit leaves junk out, so these come before it. Their results are cached.
  blank: {check: "corregen.checks.junk.blank:Blank", before_fit: true}
  boilerplate: {check: "corregen.checks.junk.boilerplate:Boilerplate", before_fit: true}
  placeholder: {check: "corregen.checks.junk.placeholder:Placeholder", before_fit: true}
  duplicate: {check: "corregen.checks.duplicates.pairs:DuplicatePairs", before_fit: true}
  same_picture: {check: "corregen.checks.duplicates.same_image:SameImage", before_fit: true}

  # These mark rows, which stay.
  tiny: {check: "corregen.checks.quality.tiny:Tiny"}
  odd_shape: {check: "corregen.checks.quality.odd_shape:OddShape"}
  dark: {check: "corregen.checks.quality.dark:Dark"}
  overexposed: {check: "corregen.checks.quality.overexposed:Overexposed"}
  blurry: {check: "corregen.checks.quality.blurry:Blurry"}
  repetitive: {check: "corregen.checks.quality.repetitive:Repetitive"}
  off_topic: {check: "corregen.checks.off_topic:OffTopic"}
