"""A run's specification, identity, records and storage. Nothing here imports torch."""
