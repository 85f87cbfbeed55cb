"""A stand-in for Earth Engine that the real client talks to over loopback. See README.md."""

from .server import StandIn
from .simulated import simulate_scenes, simulate_season

__all__ = ["StandIn", "simulate_scenes", "simulate_season"]
