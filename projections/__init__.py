"""Everything that is read from a history: views, summaries, outputs and the command. Start at `projections.views`."""
