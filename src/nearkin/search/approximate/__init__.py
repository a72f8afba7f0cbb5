"""Search to a stated recall, by visiting only some of the clusters of an inverted index.

1. `lists` partitions the rows, and codes them in a few bits.
2. `probe` is the search, and `searcher` runs it for a block of queries.
3. `calibration` finds how far a query must reach, from the exact neighbors of a sample.
4. `approximation` builds those, unless an exact search would be as quick.

Distances stay exact. The index depends on the training rows alone, and a query's answer on the index and that query
alone. So threads and batches change no answer.
"""

from nearkin.search.approximate.approximation import Approximation
