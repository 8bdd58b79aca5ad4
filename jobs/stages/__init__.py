"""One module per stage, each with a `build` function."""
