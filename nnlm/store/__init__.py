"""Where results live: locations, stage records and published runs."""
