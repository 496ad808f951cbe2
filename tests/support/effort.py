"""How hard the seeded tests try. `scripts/soak` raises the effort and moves the seed."""

import os

EFFORT = int(os.environ.get("AWARD_LEDGER_EFFORT", 1))
SEED = int(os.environ.get("AWARD_LEDGER_SEED", 2026))
