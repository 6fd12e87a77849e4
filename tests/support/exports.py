"""Cloud exports, laid out as their providers deliver them."""

import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

LAYOUTS = ["cur", "data_exports", "azure"]


def delivery(layout, number, parts, month=1):
    """Files by path, in the order written. A part is a value of `in` for each of its rows.

    Each row's `n` is the delivery's number. Data Exports overwrite the last delivery's parts.
    """
    texts = ["in,n\n" + "".join(f"{value},{number}\n" for value in part) for part in parts]
    period = f"2026{month:02}01-2026{month + 1:02}01"
    rows = sum(map(len, parts))
    if layout == "cur":
        folder = f"cur/bill/{period}/assembly-{9 - number}"
        files = {
            f"{folder}/bill-{n}.csv.gz": gzip.compress(text.encode(), 1, mtime=0)
            for n, text in enumerate(texts, 1)
        }
        manifest = json.dumps({"reportKeys": list(files)})
        names = [f"{folder}/bill-Manifest.json", f"cur/bill/{period}/bill-Manifest.json"]
    elif layout == "data_exports":
        period = f"BILLING_PERIOD=2026-{month:02}"
        files = {
            f"focus/bill/data/{period}/bill-{n:05}.snappy.parquet": _parquet(part, number)
            for n, part in enumerate(parts, 1)
        }
        listed = [f"s3://first-bucket/{path}" for path in files]
        details = {"executionId": number, "additionalInfo": {"rowCount": rows}}
        manifest = json.dumps({"dataFiles": listed} | details)
        names = [f"focus/bill/metadata/{period}/bill-Manifest.json"]
    else:
        folder = f"azure/bill/{period}/run-{9 - number}"
        files = {f"{folder}/part_0_{n:04}.csv": text for n, text in enumerate(texts, 1)}
        blobs = [{"blobName": b, "dataRowCount": len(p)} for b, p in zip(files, parts, strict=True)]
        run = {"submittedTime": f"2026-03-{number:02}T05:00:00.1234567Z"}
        manifest = json.dumps({"blobs": blobs, "dataRowCount": rows, "runInfo": run})
        names = [f"{folder}/_manifest.json"]
    return files | dict.fromkeys(names, manifest)


def _parquet(values, number):
    table = pa.table({"in": pa.array(list(values), pa.string()), "n": [number] * len(values)})
    pq.write_table(table, out := io.BytesIO())
    return out.getvalue()
