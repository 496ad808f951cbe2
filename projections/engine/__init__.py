"""A history as SQL, and the parts that projectors and outputs build on."""
