"""The report's figures, as the plain dictionaries that Plotly draws."""
