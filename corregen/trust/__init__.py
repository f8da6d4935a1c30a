"""Score pairs, estimate the mismatch rate, suggest better matches and choose the number of clusters.

The anchor is view 0. A pair is a row's anchor together with one of its other views, such as an image and its caption.
Its trust is the probability that the two belong together.
"""
