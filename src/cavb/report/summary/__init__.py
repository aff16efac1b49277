"""What a reader must know, in sentences: who won, how surely, and what to beware of."""
