"""What a long-running process needs: reporting progress, and sparing the garbage collector."""
