"""The other programs' side of `main.rs`, which runs `peers.py FUNCTION PATH`."""

import json
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

# For each column: its type in pyarrow and in DuckDB, and its values in the three rows.
COLUMNS: dict[str, tuple[pa.DataType, str, list[object]]] = {
    "id": (pa.int64(), "BIGINT", [1, -(2**63), 3]),
    "count": (pa.uint64(), "UBIGINT", [7, 2**64 - 1, None]),
    "name": (pa.string(), "VARCHAR", ["=1+1", ' 007 é🦀\n<&>"', None]),
    "paid": (pa.bool_(), "BOOLEAN", [True, False, None]),
    "ratio": (pa.float64(), "DOUBLE", [0.25, -1e-7, None]),
    "price": (pa.decimal128(38, 18), "DECIMAL(38,18)", [Decimal(10), Decimal("19.99"), None]),
    "day": (pa.date32(), "DATE", [date(2026, 4, 3), date.max, None]),
    "clock": (pa.time64("us"), "TIME", [time(12, 30), time(23, 59, 59, 123000), None]),
    "local": (
        pa.timestamp("us"),
        "TIMESTAMP",
        [datetime(2026, 4, 3, 12, 0, 0, 500000), datetime(9999, 12, 31, 23, 59, 59), None],
    ),
    "instant": (
        pa.timestamp("us", "UTC"),
        "TIMESTAMP WITH TIME ZONE",
        [datetime(2026, 4, 3, 12, 0, 0, 123456, UTC), datetime(1969, 12, 31, tzinfo=UTC), None],
    ),
}
SCHEMA = pa.schema({name: column[0] for name, column in COLUMNS.items()})
DUCKDB_TYPES = [(name, column[1]) for name, column in COLUMNS.items()]
VALUES = {name: column[2] for name, column in COLUMNS.items()}
ROWS = list(zip(*VALUES.values(), strict=True))

# The same rows as cells. What Excel would change is text.
CELLS: list[list[object]] = [
    [
        1,
        7,
        "=1+1",
        True,
        0.25,
        10,
        datetime(2026, 4, 3),
        *ROWS[0][7:9],
        "2026-04-03T12:00:00.123456Z",
    ],
    [
        str(-(2**63)),
        str(2**64 - 1),
        ROWS[1][2],
        False,
        -1e-7,
        19.99,
        datetime(9999, 12, 31),
        *ROWS[1][7:9],
        "1969-12-31T00:00:00Z",
    ],
    [3, *[None] * 9],
]


def expect(found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"expected {expected!r}\n   found {found!r}")


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def duckdb_types(table: duckdb.DuckDBPyRelation) -> list[tuple[str, str]]:
    return list(zip(table.columns, map(str, table.types), strict=True))


def check_series(directory: Path) -> None:
    """Each file has the schema, and together they have the rows."""
    files = sorted(directory.glob("*.parquet"))
    expect([pq.read_schema(file) for file in files], [SCHEMA] * len(ROWS))
    expect(pq.read_table(files).to_pydict(), VALUES)
    table = connect().read_parquet(str(directory / "*.parquet"))
    expect(duckdb_types(table), DUCKDB_TYPES)
    expect(table.fetchall(), ROWS)


def check_empty(file: Path) -> None:
    expect(pq.read_table(file), SCHEMA.empty_table())
    table = connect().read_parquet(str(file))
    expect((duckdb_types(table), table.fetchall()), (DUCKDB_TYPES, []))


def check_unknown_columns(file: Path) -> None:
    expect(pq.read_table(file).num_rows, 0)
    expect(connect().read_parquet(str(file)).fetchall(), [])


def check_declared(file: Path) -> None:
    table = pq.read_table(file)
    expect(
        table.schema.types,
        [pa.int32(), pa.decimal128(12, 2), pa.decimal256(76, 2), pa.timestamp("ns"), pa.json_()],
    )
    expect(table["nanos"].cast(pa.int64()).to_pylist(), [1])
    expect(table["wide"].to_pylist(), [Decimal("9" * 74 + ".50")])
    expect(json.loads(table["tags"][0].as_py()), ["a", None])
    row = connect().read_parquet(str(file)).select("small, price, typeof(tags), tags ->> 0")
    expect(row.fetchall(), [(7, Decimal("-0.50"), "JSON", "a")])


def check_workbook(file: Path) -> None:
    sheet = openpyxl.load_workbook(file)["Sales"]
    header, *rows = sheet.iter_rows()
    expect([(cell.value, cell.font.bold) for cell in header], [(name, True) for name in COLUMNS])
    expect(sheet.freeze_panes, "A2")
    expect([[cell.value for cell in row] for row in rows], CELLS)
    expect("".join(cell.data_type for cell in rows[0]), "nnsbnnddds")
    expect(rows[1][5].number_format, "0.00")


def write_pyarrow(directory: Path) -> None:
    table = pa.table(VALUES, SCHEMA)
    for codec in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]:
        for version in ["1.0", "2.0"]:
            pq.write_table(
                table,
                directory / f"{codec}-{version}.parquet",
                compression=codec,
                data_page_version=version,
                write_page_checksum=True,
                row_group_size=2,
            )


def write_duckdb(directory: Path) -> None:
    db = connect()
    db.from_arrow(pa.table(VALUES, SCHEMA)).create("sales")
    for version in ["V1", "V2"]:
        file = str(directory / f"{version}.parquet")
        db.execute(f"COPY sales TO ? (FORMAT parquet, PARQUET_VERSION {version})", [file])


def write_nested(file: Path) -> None:
    query = """SELECT ? AS id, INTERVAL '14 months 3 seconds' AS span, [1.50, NULL] AS prices,
        MAP {'a': DATE '2026-04-03'} AS days, '{"a": [1]}'::JSON AS body"""
    connect().sql(query, params=[UUID(int=1)]).write_parquet(str(file))


def write_workbook(file: Path) -> None:
    workbook = openpyxl.Workbook()
    sheet = workbook.worksheets[0]
    sheet.append(list(COLUMNS))
    for row in CELLS:
        sheet.append(row)
    # Otherwise it would be a formula.
    sheet["C2"].data_type = "s"
    workbook.save(file)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
