"""The classifiers, smoothing and confidence as functions of Earth Engine images."""
