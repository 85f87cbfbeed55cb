"""The REST endpoints. A handler takes (project, the rest of the path, query or body) and gives JSON or bytes."""

import json
import re
import uuid

from . import render
from .describe import describe
from .errors import PAGE_SIZE, NotModelled, ServiceError
from .exports import check_asset_options
from .graph import interpret
from .meter import payer
from .registry import PUBLISHED, coerce, type_name

EXPORT_FIELDS = ("expression", "description", "requestId", "workloadTag", "maxWorkers", "priority")
EXPORT_FIELDS += ("fileExportOptions", "assetExportOptions")
PIXEL_FIELDS = ("expression", "fileFormat", "grid", "bandIds", "visualizationOptions", "workloadTag")
TABLES_KEPT = 16
WORKLOAD_TAG = r"[a-z0-9]([-_a-z0-9]{0,61}[a-z0-9])?"

# name: (HTTP method, path after projects/PROJECT, handler)
ROUTES = {
    "algorithms": ("GET", r"/algorithms", "algorithms"),
    "config": ("GET", r"/config", "config"),
    "value:compute": ("POST", r"/value:compute", "value"),
    "table:computeFeatures": ("POST", r"/table:computeFeatures", "features"),
    "image:computePixels": ("POST", r"/image:computePixels", "pixels"),
    "image:export": ("POST", r"/image:export", "export_image"),
    "table:export": ("POST", r"/table:export", "export_table"),
    "thumbnails": ("POST", r"/thumbnails", "picture"),
    "thumbnails:getPixels": ("GET", r"/thumbnails/\w+:getPixels", "thumbnail"),
    "maps": ("POST", r"/maps", "picture"),
    "maps:tiles": ("GET", r"/maps/\w+/tiles/\d+/\d+/\d+", "tile"),
    "operations:list": ("GET", r"/operations", "list_operations"),
    "operations:get": ("GET", r"/operations/[^/:]+", "operation"),
    "operations:cancel": ("POST", r"/operations/[^/:]+:cancel", "cancel"),
    "assets:create": ("POST", r"/assets", "create_asset"),
    "assets:get": ("GET", r"/assets/[^:]*", "asset"),
    "assets:list": ("GET", r"(/assets/[^:]*)?:listAssets", "list_assets"),
    "assets:delete": ("DELETE", r"/assets/[^:]*", "delete_asset"),
}


def route(verb, path):
    """(endpoint, project, the rest of the path)."""
    if path == "/$discovery/rest":
        return "discovery", "", ""
    if found := re.fullmatch(r"/v1\w*/projects/([^/:]+)(.*)", path):
        for name, (method, pattern, _) in ROUTES.items():
            if method == verb and re.fullmatch(pattern, found[2]):
                return name, *found.groups()
    return "unknown", "", path


def discovery(url):
    document = json.loads((PUBLISHED / "cloud_api_discovery_document.json").read_bytes())
    document["rootUrl"] = document["baseUrl"] = f"{url}/"
    # The client's copy predates this method.
    document["resources"]["projects"]["methods"]["getConfig"] = {
        "id": "earthengine.projects.getConfig",
        "httpMethod": "GET",
        "path": "v1alpha/{+name}",
        "parameters": {"name": {"location": "path", "required": True, "type": "string"}},
        "response": {"type": "any"},
    }
    # It also predates a project's root folder, whose id is empty, and workload tags on pictures.
    resources = document["resources"]["projects"]["resources"]
    for method in resources["assets"]["methods"].values():
        for parameter in method["parameters"].values():
            if "pattern" in parameter:
                parameter["pattern"] = parameter["pattern"].replace("/assets/.+", "/assets/.*")
    for kind in ("maps", "thumbnails"):
        resources[kind]["methods"]["create"]["parameters"]["workloadTag"] = {"location": "query", "type": "string"}
    return document


class Service:
    def __init__(self, catalogue, assets, tasks, exporter):
        self.catalogue, self.assets, self.tasks, self.exporter = catalogue, assets, tasks, exporter
        self.tables, self.pictures = {}, {}

    def answer(self, endpoint, project, path, request):
        if endpoint not in ROUTES:
            raise ServiceError(f"The stand-in has no endpoint at {path}.", 404)
        if not re.fullmatch(WORKLOAD_TAG, tag := str(request.get("workloadTag", "none"))):
            raise ServiceError(f"Invalid workload tag: '{tag}'. It must match {WORKLOAD_TAG}.")
        return getattr(self, ROUTES[endpoint][2])(project, path, request)

    def evaluate(self, request, kind="Object"):
        value = interpret(request.get("expression"), self.catalogue)
        if kind != "Object" and coerce(value, kind) is None:
            raise ServiceError(f"Invalid type.\nExpected type: {kind}.\nActual type: {type_name(value)}.")
        return coerce(value, kind)

    def algorithms(self, *_):
        return (PUBLISHED / "algorithms.json").read_bytes()

    def config(self, project, *_):
        return {"name": f"projects/{project}/config", "registrationState": "REGISTERED_NOT_COMMERCIALLY"}

    def value(self, _, __, request):
        render.check_fields(request, ("expression", "workloadTag"))
        return {"result": describe(self.evaluate(request))}

    def features(self, _, __, request):
        render.check_fields(request, ("expression", "pageSize", "pageToken", "workloadTag"))
        if not re.fullmatch(r"(\w+-\d+)?", token := request.get("pageToken") or ""):
            raise ServiceError("Invalid page token.")
        key, _, start = (token or f"{uuid.uuid4().hex}-0").partition("-")
        if key in self.tables:
            # The rows are kept only to save time here. Each page is charged as if they were computed again.
            rows, payer().hours, payer().classified = self.tables[key]
        else:
            rows = self.evaluate(request, "FeatureCollection").elements
        end = int(start) + min(int(request.get("pageSize") or PAGE_SIZE), PAGE_SIZE)
        reply = {"type": "FeatureCollection"}
        # An empty list is left out of the reply, as in any proto3 message.
        if page := describe(rows[int(start) : end]):
            reply["features"] = page
        if end < len(rows):
            kept = rows, payer().hours, payer().classified
            self.tables = dict([*self.tables.items(), (key, kept)][-TABLES_KEPT:])
            return reply | {"nextPageToken": f"{key}-{end}"}
        self.tables = {other: kept for other, kept in self.tables.items() if other != key}
        return reply

    def pixels(self, _, __, request):
        render.check_fields(request, PIXEL_FIELDS)
        return self._encode(render.prepared(self.evaluate(request, "Image"), request), request)

    def _encode(self, image, request):
        return render.encode(image, render.requested_grid(image, request.get("grid", {})), request.get("fileFormat"))

    def picture(self, project, path, request):
        render.check_fields(request, (*PIXEL_FIELDS, "filenamePrefix"))
        key = uuid.uuid4().hex
        self.pictures[key] = render.prepared(self.evaluate(request, "Image"), request), request
        return {"name": f"projects/{project}{path}/{key}"}

    def _stored(self, path):
        if (key := re.split("[/:]", path)[2]) not in self.pictures:
            raise ServiceError("Map or thumbnail not found.", 404)
        return self.pictures[key]

    def thumbnail(self, _, path, __):
        return self._encode(*self._stored(path))

    def tile(self, _, path, __):
        return render.encode(self._stored(path)[0], render.tile_grid(*map(int, path.split("/")[-3:])), "PNG")

    def _export(self, project, request, kind, label, write):
        if not re.fullmatch(r"[a-zA-Z0-9.,:;_\- ]{0,100}", request.get("description", "")):
            raise ServiceError(
                'The description must contain only the following characters: a..z, A..Z, 0..9, ".", ",", ":", ";", '
                '"_" or "-". The description must be at most 100 characters long.'
            )
        if ("fileExportOptions" in request) == ("assetExportOptions" in request):
            raise ServiceError("Exactly one destination is required.")
        check_asset_options(request.get("assetExportOptions", {}))
        return self.tasks.start(
            project, label, request, lambda: write(self.evaluate(request, kind), request)
        ).describe()

    def export_image(self, project, _, request):
        render.check_fields(request, (*EXPORT_FIELDS, "grid", "maxPixels"))
        return self._export(project, request, "Image", "EXPORT_IMAGE", self.exporter.image)

    def export_table(self, project, _, request):
        render.check_fields(request, (*EXPORT_FIELDS, "selectors", "maxVertices", "maxErrorMeters"))
        return self._export(project, request, "FeatureCollection", "EXPORT_FEATURES", self.exporter.table)

    def list_operations(self, project, *_):
        own = [each.describe() for each in self.tasks.operations if each.name.startswith(f"projects/{project}/")]
        return {"operations": own[::-1]} if own else {}

    def operation(self, project, path, _):
        return self.tasks.find(f"projects/{project}{path}").describe()

    def cancel(self, project, path, _):
        self.tasks.cancel(self.tasks.find(f"projects/{project}{path.removesuffix(':cancel')}"))
        return {}

    def asset(self, project, path, _):
        return self.assets.describe(f"projects/{project}{path}")

    def create_asset(self, project, _, request):
        if request.get("type") != "FOLDER":
            raise NotModelled("creating assets other than folders")
        return self.assets.create_folder(f"projects/{project}/assets/{request.get('assetId', '')}")

    def list_assets(self, project, path, _):
        found = self.assets.listed(f"projects/{project}{path.removesuffix(':listAssets') or '/assets/'}")
        return {"assets": found} if found else {}

    def delete_asset(self, project, path, _):
        self.assets.delete(f"projects/{project}{path}")
        return {}
