"""The Python API: Memory, its spaces and tiers, the settings, and the wiring of the parts."""
