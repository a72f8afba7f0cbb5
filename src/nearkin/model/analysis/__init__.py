"""Questions about a fitted model.

`explain` makes `verdicts`. `evaluate` collects `held_out` predictions, checks for `leakage`, and makes `scores` with
`metrics`. `audit` lists doubtful rows.
"""
