"""Results as text: `messages`, `numbers` with a sensible count of digits, and `pages` of lines and tables."""
