"""What the numeric code is built from: compiled kernels, hashes, spans and rankings."""
