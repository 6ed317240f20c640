"""The tasks. Each owns its features, model, loss, metrics, serving signature and result type."""
