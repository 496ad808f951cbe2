"""The built-in projectors. Each reads only a history, and none reads another."""
