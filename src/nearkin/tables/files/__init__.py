"""Files and frames to cells as written, and results back to files."""
