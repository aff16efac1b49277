"""The size of a printed figure. The command's help shows it, so this file imports nothing."""

# In inches: the line of a plain `article`.
WIDTH = 4.75
