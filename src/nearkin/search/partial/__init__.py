"""The nearest rows when cells are blank: each query is compared on the coordinates that it has, by weights of its own.

A total is the weighted sum of the gaps, or of their squares, over the coordinates that both rows have. Where the known
row is blank, the pair is taken to be as far apart as it is elsewhere, relative to two random rows:

    total = shared + (typical total of the blank coordinates) * (shared + prior) / (typical total of the shared + prior)

The prior draws a pair that shares little toward the typical. So neither the fullest row nor the emptiest is near to
all. Totals are float32, and rows at one total come in the order in which they were given.

`index` has the search and its NumPy form, and `leaves` the compiled one.
"""

from nearkin.search.partial.index import PartialIndex
