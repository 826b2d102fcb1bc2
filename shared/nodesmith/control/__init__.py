"""The loop: read, plan, store the intent, act. All I/O goes through `ports`."""
