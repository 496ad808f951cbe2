"""The demo: a few synthetic releases, and a tour of them."""
