"""What runs on Ray: the bridge beside the driver, and the actors on the nodes.

Ray does membership, placement, supervision and transport. These only carry the engine's bytes.
"""
