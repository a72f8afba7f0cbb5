"""Jobs on a table that has no label: its similar rows, its odd rows, and filling its gaps."""
