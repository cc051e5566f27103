"""How a read finds and assembles its answer."""
