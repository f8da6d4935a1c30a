"""The evidence for a pair, the mismatch rate, better partners and the number of clusters."""
