"""Files and frames to typed rows, and tables back to files."""
