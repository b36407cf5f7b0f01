"""The commands that look over a workspace: `status`, `lint` and `expect`; and `retire`."""
