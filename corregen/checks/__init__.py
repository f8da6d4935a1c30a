"""The checks, and the policy that says which rows their findings leave out.

A check is a subclass of `Check` with a line in config/checks.yaml, and `screen.py` runs them all. A row's verdict
depends on no other row, except through what the check has learnt, or because it is a duplicate of one.
"""
