"""Beside managed NAP: budgets that keep it to the windows, and rebalancing."""
