"""The input formats. Each has a function here, `read(content, reading) -> Iterator[Records]`.

One that a file's content can tell also has a function `(content, reading) -> bool` that says so.
"""
