"""Questions about a fitted model.

`cross_validation` and `test_table` collect `held_out` predictions, check for `leakage`, and make `scores` with
`metrics`. `audit` lists `suspects`.
"""
