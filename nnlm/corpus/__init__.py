"""From files to records, documents and splits."""
