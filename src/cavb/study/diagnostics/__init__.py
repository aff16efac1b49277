"""What the fits learned and how their training went. No score depends on these."""
