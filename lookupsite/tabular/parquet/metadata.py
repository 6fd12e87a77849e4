"""What other programs wrote about a Parquet file's columns, made true of the result."""

import json
import re
from collections.abc import Collection, Mapping

# Spark, for one, takes these for the schema, and would not see a new column.
_SCHEMAS = re.compile(
    rb"ARROW:schema|org\.apache\.spark\.sql\.parquet\.row\.metadata|(parquet\.)?avro\.schema"
    rb"|iceberg\.schema|parquet\.proto\..*|thrift\..*|pig\.schema|writer\.model\.name|huggingface"
)


def carried_over(metadata: Mapping[bytes, bytes], untouched: Collection[str]) -> dict[bytes, bytes]:
    """`untouched` are the columns that the result has just as the input had them."""
    kept = {key: value for key, value in metadata.items() if not _SCHEMAS.fullmatch(key)}
    for key, prune in ((b"pandas", _prune_pandas), (b"geo", _prune_geo)):
        try:
            if (described := json.loads(kept.pop(key))) and prune(described, untouched):
                kept[key] = json.dumps(described).encode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue  # it is absent, or nobody could have read it
    return kept


def _prune_pandas(described: dict[str, list[object]], untouched: Collection[str]) -> bool:
    columns = described["columns"]
    described["columns"] = [
        c for c in columns if isinstance(c, dict) and c["field_name"] in untouched
    ]
    # An index that is a range is described in place, and pandas ignores it if rows were dropped.
    indexes = described["index_columns"]
    described["index_columns"] = [i for i in indexes if isinstance(i, dict) or i in untouched]
    return True


def _prune_geo(described: dict[str, dict[str, object]], untouched: Collection[str]) -> bool:
    described["columns"] = {n: c for n, c in described["columns"].items() if n in untouched}
    return str(described["primary_column"]) in described["columns"]
