"""Looking after a workspace: verify, backup, restore and gc."""
