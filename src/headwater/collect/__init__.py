"""The outside world to a resource. One protocol a file, each behind `plugin.Plugin`."""
