"""The work around runs: checking beforehand, packing for a cluster, and cleaning up."""
