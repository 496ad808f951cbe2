"""Pure decisions: a state and a request give an event or a refusal."""
