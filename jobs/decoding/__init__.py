"""What the stages that mix and prune models for decoders share."""
