"""The demo's stories, played in the simulated world through the registered functions."""
