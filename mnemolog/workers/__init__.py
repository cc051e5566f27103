"""What turns the log into tiers: the projector, its runtimes, rebuild and verify."""
