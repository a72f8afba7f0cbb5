"""The compiled indexes. Importing this package loads Numba, so small jobs never do.

- `tree` skips rows by bounding boxes, and `planting` builds it.
- `scan` screens every row on narrow integers (`quantize`, `tile`) and measures the few that are left.
- `sweep` measures every row. It needs no preparation.
- `choice` row_ids among them by `costs`, once `copies` has set identical rows aside. `sparse` stands apart.

All three measure with `panel` and keep the nearest with `collector`, which are written on the vectors of `lanes`.
A kernel is serial, releases the GIL and allocates nothing: its caller brings the memory and the threads.
"""
