"""Vector environments for Gymnasium's tasks and for users' environments."""
