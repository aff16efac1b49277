"""Study folders and stored fits: their files, checksums and formats."""
