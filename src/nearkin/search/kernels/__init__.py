"""The parts that the compiled algorithms share. Importing them loads Numba, so small jobs never do.

They measure with `panel` or `compressed`, and keep the nearest with `collector`. `copies` sets identical rows aside,
and `halving` puts near rows together. A kernel is serial, releases the GIL and allocates nothing: its caller brings
the memory and the threads.
"""
