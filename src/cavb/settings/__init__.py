"""Every setting, declared once for the command, the API and the TOML file. It needs no NumPy."""
