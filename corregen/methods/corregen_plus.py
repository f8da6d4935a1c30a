"""CorreGen+."""

from corregen.methods.pair_mixture import PairMixture


class CorreGenPlus(PairMixture):
    pass
