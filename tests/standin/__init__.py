"""A stand-in for Earth Engine that the real client talks to over loopback. See README.md."""

from .embeddings import simulate_embeddings
from .server import StandIn
from .simulated import simulate_scenes, simulate_season

__all__ = ["StandIn", "simulate_embeddings", "simulate_scenes", "simulate_season"]
