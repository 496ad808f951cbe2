"""Where the rules meet the store: deciding, committing, and telling the operator."""
