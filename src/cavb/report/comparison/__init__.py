"""The tables, sentences and page of a comparison of studies."""
