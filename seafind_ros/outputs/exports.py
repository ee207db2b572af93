"""Contacts as GeoJSON, CSV, KML and GeoPackage."""

import re
import sqlite3
import struct
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from seafind_ros.core.errors import OutputError
from seafind_ros.core.files import whole, write_csv, write_whole
from seafind_ros.outputs.geojson import COLUMNS, Feature, collection

CONTACTS, TABLE, KML, GEOPACKAGE = "contacts.geojson", "contacts.csv", "contacts.kml", "contacts.gpkg"
EXPORTS = (CONTACTS, TABLE, KML, GEOPACKAGE)
LITTLE_ENDIAN, WKB_POLYGON = 1, 3
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],'
    'UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]'
)
# The least that OGC 12-128r15 (GeoPackage 1.2) asks of a file with one table of features.
_PACKAGE = f"""
PRAGMA application_id = {int.from_bytes(b"GPKG", "big")};
PRAGMA user_version = 10200;
PRAGMA synchronous = OFF;
CREATE TABLE gpkg_spatial_ref_sys (
  srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
  organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT
);
INSERT INTO gpkg_spatial_ref_sys VALUES ('Undefined Cartesian', -1, 'NONE', -1, 'undefined', NULL),
  ('Undefined geographic', 0, 'NONE', 0, 'undefined', NULL), ('WGS 84', 4326, 'EPSG', 4326, '{_WGS84}', NULL);
CREATE TABLE gpkg_contents (
  table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE, description TEXT DEFAULT '',
  last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
  min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER REFERENCES gpkg_spatial_ref_sys(srs_id)
);
INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id) VALUES ('contacts', 'features', 'contacts', 4326);
CREATE TABLE gpkg_geometry_columns (
  table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents(table_name), column_name TEXT NOT NULL,
  geometry_type_name TEXT NOT NULL, srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys(srs_id),
  z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name)
);
INSERT INTO gpkg_geometry_columns VALUES ('contacts', 'geom', 'POLYGON', 4326, 0, 0);
CREATE TABLE contacts (
  fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom POLYGON, {", ".join(map(" ".join, COLUMNS.items()))}
);
"""


def write_exports(features: list[Feature], folder: Path) -> None:
    write_whole(folder / CONTACTS, collection(features))
    rows = [map(as_text_cell, _values(feature)) for feature in features]
    write_csv(folder / TABLE, list(COLUMNS), rows, "utf-8-sig")  # without a byte order mark, Excel misreads accents
    write_whole(folder / KML, _kml(features))
    _write_geopackage(features, folder / GEOPACKAGE)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run it."""
    return text.lstrip().startswith(("=", "+", "-", "@"))


def _values(feature: Feature) -> list[Any]:
    """Its properties as a row of a table, in which a list is its items with spaces between."""
    values = feature["properties"].values()
    return [" ".join(map(str, value)) if isinstance(value, list) else value for value in values]


def as_text_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and is_formula(value) else value


def _kml(features: list[Feature]) -> bytes:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    SubElement(document, "name").text = "contacts"
    for feature in features:
        about = feature["properties"]
        mark = SubElement(document, "Placemark")
        SubElement(mark, "name").text = f"{about['id']} {about['kind']}"
        data = SubElement(mark, "ExtendedData")
        for name, value in zip(COLUMNS, _values(feature), strict=True):
            # Google Earth shows values as HTML.
            text = _NOT_IN_XML.sub(" ", "" if value is None else str(value)).replace("&", "&amp;").replace("<", "&lt;")
            SubElement(SubElement(data, "Data", name=name), "value").text = text
        if feature["geometry"]:
            point = SubElement(mark, "Point")
            SubElement(point, "coordinates").text = f"{about['longitude']:.9f},{about['latitude']:.9f}"
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _write_geopackage(features: list[Feature], path: Path) -> None:
    rows = [(_blob(feature["geometry"]), *_values(feature)) for feature in features]
    try:
        with whole(path) as partial, closing(sqlite3.connect(partial)) as package, package:
            package.executescript(_PACKAGE)
            package.executemany(f"INSERT INTO contacts VALUES (NULL, ?{', ?' * len(COLUMNS)})", rows)
    except sqlite3.OperationalError as error:
        raise OutputError(f"cannot write {path}: {error}") from error


def _blob(polygon: dict[str, Any] | None) -> bytes | None:
    """A GeoPackage's header with no envelope, then the well-known binary of one ring."""
    if polygon is None:
        return None
    ring = np.array(polygon["coordinates"][0], "<f8")
    header = struct.pack("<2sBBi", b"GP", 0, LITTLE_ENDIAN, 4326)  # magic, version, flags and reference system
    return header + struct.pack("<BIII", LITTLE_ENDIAN, WKB_POLYGON, 1, len(ring)) + ring.tobytes()
