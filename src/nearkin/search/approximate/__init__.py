"""Search to a stated recall, by visiting only some of the clusters of an index.

1. Wide rows under Euclidean distance get an inverted index. `lists` partitions them, and codes them in a few bits.
   `probe` is its search, and `searcher` runs that for a block of queries.
2. Other rows are searched in the exact scan's own clusters, by `limited_scan`.
3. `calibration` finds how far a query must reach, from the exact neighbors of a sample.
4. `approximation` builds those, unless an exact search would be as quick.

Distances stay exact. The index depends on the training rows alone, and a query's answer on the index and that query
alone. So threads and batches change no answer.
"""

from nearkin.search.approximate.approximation import Approximation
