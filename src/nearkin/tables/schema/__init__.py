"""What each column is: decided from the training table, and replayed on every later one."""
