"""Which rows of a corpus are junk, and how the others rank."""
