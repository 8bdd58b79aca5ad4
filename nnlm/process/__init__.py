"""What a process needs of its machine, and how it reports progress."""
