"""Sensors: one definition of each, for both engines."""

from features.sensors import landsat, sentinel1, sentinel2
from features.sensors.definition import ROLES, QualityBand, Sensor, SensorDefinition
from features.sensors.registry import register_sensor, sensor_named, sensor_title

__all__ = ["ROLES", "QualityBand", "Sensor", "SensorDefinition", "register_sensor", "sensor_named", "sensor_title"]

SENTINEL_1 = sentinel1.DEFINITION.sensor()
SENTINEL_2 = sentinel2.DEFINITION.sensor()
LANDSAT = landsat.DEFINITION.sensor()
