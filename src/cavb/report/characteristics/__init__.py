"""The tables, figures, findings and page of `cavb describe`."""
