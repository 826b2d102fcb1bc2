"""What is kept for people to see: the history, the overview, costs and metrics."""
