"""Study folders and stored fits: their files, checksums, formats and migrations."""
