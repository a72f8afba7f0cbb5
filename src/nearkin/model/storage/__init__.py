"""The model file: an `archive` of `members`, filled by the `codec` under fixed `names`, and its `migrations`."""
