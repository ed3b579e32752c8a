"""Which channels help to predict which. No labels are needed."""
