"""Works out a migration: its route, its blockers, its waves and its way back."""
