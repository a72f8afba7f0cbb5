"""What the text of a cell means: numbers, a date, or a spelling of a category.

Numbers are read in four steps. Take the cell `1.5 TB SSD | 16 GB RAM`.

1. `tokens` cuts out its numerals, 1.5 and 16. What is left is its pattern, `# TB SSD | # GB RAM`. A column has far
   fewer patterns than cells, so every later step is taken once for each pattern.
2. `grammar` finds the amounts in a pattern, here two, with their signs, currencies and words. It knows ranges,
   fractions and sums such as `1h 25m`. It needs nothing but the pattern.
3. `inference` looks at all the patterns of a training column, and learns its `notation`: that it has two numbers, and
   that the first is in GB. `conversion` decides there which of the words in `units` convert to one another.
4. The notation reads any later cell. This one gives 1500, 16, and the wording `# ssd | # ram`, which is all the rest.

A new unit is one line in `units`. `dates` has a grammar of its own, and `conventions` settles 1,234 and 01/02/2024.
`cells` offers each reading for a whole column.
"""
