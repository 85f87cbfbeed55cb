"""Serve a folder of imagery until interrupted."""

import argparse
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from . import StandIn, simulate_scenes
from .sentinel2 import COLLECTIONS


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.standin", description="A stand-in for Earth Engine.")
    parser.add_argument("--imagery", type=Path, action="append", default=[], help="default: simulated scenes")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--drive", type=Path, help="where Drive exports go")
    parser.add_argument("--buckets", type=Path, help="where Cloud Storage exports go; default: --drive")
    parser.add_argument("--qa60", choices=("real", "zero", "masked"), help="default: as the catalogue, by date")
    parser.add_argument(
        "--restricted", action="store_true", help="run one computation at a time, and give the rest 429"
    )
    for kind in ("table", "image"):
        parser.add_argument(f"--{kind}", nargs=2, action="append", default=[], metavar=("ASSET", "FILE"))
    options = parser.parse_args()
    for folder in options.imagery:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    with tempfile.TemporaryDirectory() as scratch:
        imagery = options.imagery or [simulate_scenes(scratch).folder]
        server = StandIn(imagery, options.drive, options.buckets or options.drive, options.port)
        if options.qa60:
            server.set_scenes(qa60=options.qa60)
        if options.restricted:
            server.restrict()
        for name, path in options.table:
            server.add_table(name, path)
        for name, path in options.image:
            server.add_image(name, path)
        counts = Counter(COLLECTIONS[scene.level] for scene in server.catalogue.scenes)
        counts.update(
            {name: len(getattr(asset, "elements", [asset])) for name, asset in server.catalogue.assets.items()}
        )
        with server, suppress(KeyboardInterrupt):
            print(f"Serving {'' if options.imagery else 'simulated scenes '}at {server.url}")
            print(*(f"  {name}: {count}" for name, count in counts.items() if count), sep="\n")
            print(f"Drive exports go to {server.drive}", flush=True)
            try:
                threading.Event().wait()
            finally:
                print(f"The meter stands at {server.meter.hours:.3f} EECU-hours.")


if __name__ == "__main__":
    main()
