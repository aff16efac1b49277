"""A model put to work: fitted on all the history, saved, and asked about next month."""
