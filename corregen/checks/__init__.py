"""The checks, and the policy that says which rows their findings leave out.

A check is a module with two functions. `learn` takes the rows that are fitted and returns arrays, which the model
keeps. `judge` takes any rows and those arrays, and returns columns: a score, which grows with the suspicion, and a
reason's code for the rows that it flags. A row's verdict depends on no other row, unless it is a duplicate of one.
"""
