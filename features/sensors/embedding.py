"""Google's Satellite Embedding: a learned vector of unit length for each pixel and calendar year."""

from features.notes import Note
from features.scaling import Scaling
from features.sensors.definition import SensorDefinition

BANDS = tuple(f"A{axis:02}" for axis in range(64))
# The licence asks for these very words.
_ATTRIBUTION = "The AlphaEarth Foundations Satellite Embedding dataset is produced by Google and Google DeepMind."

DEFINITION = SensorDefinition(
    name="embedding",
    title="Satellite Embedding",
    bands=BANDS,
    file_pattern="",
    level="V1",
    scaling=Scaling(),
    signed_bytes=Scaling(divisor=127.5, squared=True),
    collections={"GOOGLE/SATELLITE_EMBEDDING/V1/ANNUAL": BANDS},
    embedding=True,
    credit=Note(
        f"{_ATTRIBUTION} It is licensed under CC BY 4.0.",
        f"卫星嵌入数据由 Google 和 Google DeepMind 制作，许可协议为 CC BY 4.0。署名：{_ATTRIBUTION}",
    ),
)
