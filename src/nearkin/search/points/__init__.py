"""The training rows, in the form that their metric reads: one module for each form."""
